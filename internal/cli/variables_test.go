package cli

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
)

func TestNoFlagHasAVariableThatKubernetesSets(t *testing.T) {
	t.Parallel()
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			assert.NotRegexp(t, `^PUSHKA_(PORT($|_)|SERVICE_)`, variableOf(flag.Name), cmd.CommandPath())
		})
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(rootCommand(Process{}))
}
