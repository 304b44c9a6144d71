package redis

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"
)

// script is Lua that works on one key.
type script struct {
	*redis.Script
	commands []string // that it calls
}

var call = regexp.MustCompile(`redis\.call\('(\w+)'`)

func newScript(lua string) script {
	s := script{Script: redis.NewScript(lua)}
	for _, match := range call.FindAllStringSubmatch(lua, -1) {
		s.commands = append(s.commands, match[1])
	}
	return s
}

// run says what a user needs who is refused, since Redis 7.0 names neither the key nor a script's command.
func (c *conn) run(ctx context.Context, s script, key string, arguments ...any) *redis.Cmd {
	result := s.Run(ctx, c.client, []string{key}, arguments...)
	if err := result.Err(); redis.HasErrorPrefix(err, "NOPERM") || redis.HasErrorPrefix(err, "The user executing the script") {
		result.SetErr(fmt.Errorf("the user needs EVAL, EVALSHA, %s and the key %q: %w", strings.Join(s.commands, ", "), key, err))
	}
	return result
}
