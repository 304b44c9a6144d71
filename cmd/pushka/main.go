// Command pushka pushes Kafka records to HTTP endpoints.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/pushka/pushka/internal/cli"
	_ "github.com/pushka/pushka/mskiam" // sasl.mechanism=AWS_MSK_IAM
)

func main() {
	tuneGC()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // the first signal drains; a second one kills
	os.Exit(cli.Run(ctx, cli.Process{Args: os.Args[1:], Environ: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr}))
}
