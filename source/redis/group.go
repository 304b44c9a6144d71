package redis

import (
	"context"
	"fmt"
	"math"

	"github.com/redis/go-redis/v9"

	"github.com/pushka/pushka/internal/lease"
	"github.com/pushka/pushka/internal/refuse"
	"github.com/pushka/pushka/source"
)

// before returns the ID after which a group at a position reads.
func before(position source.Position) string {
	switch at, isTime := position.Time(); {
	case position == source.Latest:
		return "$"
	case isTime && at.UnixMilli() > 0:
		return fmt.Sprint(at.UnixMilli()-1, "-", uint64(math.MaxUint64))
	}
	return "0"
}

// Join makes the stream too, as its first writer would.
func (c *conn) Join(ctx context.Context, claim lease.Claim, start source.Position) error {
	if _, err := c.Progress(ctx, claim); err == nil { // a full Redis refuses even to find the group there already
		return nil
	}
	switch err := c.client.XGroupCreateMkStream(ctx, claim.Topic, claim.Group, before(start)).Err(); {
	case redis.HasErrorPrefix(err, "WRONGTYPE"):
		return refuse.Field("topics", "the key %q is not a stream", claim.Topic)
	case err == nil, redis.HasErrorPrefix(err, "BUSYGROUP"):
		return nil
	default:
		return fmt.Errorf("cannot join a group of stream %q: %w", claim.Topic, err)
	}
}

// Seek makes the group anew, in one step, since XGROUP SETID keeps what is pending.
func (c *conn) Seek(ctx context.Context, claim lease.Claim, seek source.Seek) (int64, error) {
	if _, isOffset := seek.To.Offset(); isOffset {
		return 0, refuse.Field("to", "Redis has no offsets; give earliest, latest or a time")
	}
	if seek.DryRun {
		return -1, nil
	}
	_, err := c.client.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.XGroupDestroy(ctx, claim.Topic, claim.Group)
		pipe.XGroupCreate(ctx, claim.Topic, claim.Group, before(seek.To))
		return nil
	})
	return -1, err
}

// withFields lets a script read the flat lists of XINFO by name.
const withFields = `
local function fields(flat)
  local named = {}
  for i = 1, #flat, 2 do named[flat[i]] = flat[i + 1] end
  return named
end
`

// The server's own lag is null after a deletion, and too high after a trim.
var progress = newScript(withFields + `
for _, flat in ipairs(redis.call('XINFO', 'GROUPS', KEYS[1])) do
  local group = fields(flat)
  if group.name == ARGV[1] then
    if #redis.call('XRANGE', KEYS[1], '(' .. group['last-delivered-id'], '+', 'COUNT', 1) == 0 then
      return {group.pending, 0}
    end
    local length = redis.call('XLEN', KEYS[1])
    return {group.pending, math.min(group.lag or length, length)}
  end
end
return redis.error_reply('NOGROUP the group is gone')`)

func (c *conn) Progress(ctx context.Context, claim lease.Claim) (lease.Progress, error) {
	counts, err := c.run(ctx, progress, claim.Topic, claim.Group).Int64Slice()
	if err != nil {
		return lease.Progress{}, err
	}
	return lease.Progress{Committed: -1, End: -1, Pending: counts[0], Waiting: counts[1]}, nil
}

// memberPrefix begins the names of our consumers in a group.
const memberPrefix = "pushka-"

// To delete a consumer drops what it has pending, so the check is in the same step.
var forgetIdle = newScript(withFields + `
for _, flat in ipairs(redis.call('XINFO', 'CONSUMERS', KEYS[1], ARGV[1])) do
  local member = fields(flat)
  if member.pending == 0 and member.name:sub(1, #ARGV[2]) == ARGV[2] then
    redis.call('XGROUP', 'DELCONSUMER', KEYS[1], ARGV[1], member.name)
  end
end
return 0`)

// forgetIdleMembers keeps the names of past runs from piling up. A live member comes back with its next read.
func (c *conn) forgetIdleMembers(ctx context.Context, claim lease.Claim) error {
	return c.run(ctx, forgetIdle, claim.Topic, claim.Group, memberPrefix).Err()
}
