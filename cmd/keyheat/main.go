// Command keyheat names the key that is overloading a partition, says what kind
// of failure it is and what came before it, and advises what will fix it.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

// softMemoryLimit has the collector work harder before the heap outgrows 256 MiB.
const softMemoryLimit = 200 << 20

// A usageError is a fault in the flags or the policy.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(softMemoryLimit)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	stopProfile, err := startProfile()
	if err != nil {
		fmt.Fprintln(os.Stderr, "keyheat: KEYHEAT_CPU_PROFILES:", err)
		os.Exit(1)
	}
	exitCode := execute(ctx)
	stopProfile()
	os.Exit(exitCode)
}

func execute(ctx context.Context) (exitCode int) {
	root := &cobra.Command{
		Use:   "keyheat",
		Short: "Find the key that is overloading a partition, and say what will fix it",
		Example: `  keyheat demo
  keyheat top access.log
  tail -F access.log | keyheat watch
  keyheat run --config keyheat.yaml`,
		Version: version(), SilenceUsage: true, SilenceErrors: true,
	}
	console := newConsole()
	root.SetOut(console.stdout.Waiting(ctx))
	root.SetErr(console.stderr.Waiting(ctx))
	root.AddCommand(demoCommand(console), runCommand(console), watchCommand(console), replayCommand(), topCommand(), checkCommand(), changeCommand(),
		incidentsCommand(), explainCommand(), reviewCommand(), ackCommand(), silenceCommand())
	started := false
	noteStart(root, &started)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(root.ErrOrStderr(), "keyheat:", err)
	if !started {
		fmt.Fprintf(root.ErrOrStderr(), "See '%s --help'.\n", command.CommandPath())
	}
	if !started || errors.As(err, new(usageError)) {
		return 2
	}
	return 1
}

// noteStart tells a command's own errors from those of its flags and arguments.
func noteStart(parent *cobra.Command, started *bool) {
	for _, command := range parent.Commands() {
		run := command.RunE
		command.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
		noteStart(command, started)
	}
}

// release is set by the linker, since a snapshot has no tag for Go to record.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
