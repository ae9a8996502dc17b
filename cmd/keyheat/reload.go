package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/keyheat/keyheat/internal/notify"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/web"
)

// catchHangups keeps SIGHUP from ending the process.
func catchHangups() <-chan os.Signal {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	return hangups
}

// fixedForServing lists the keys that the HTTP server reads only as it starts.
func fixedForServing(address string) []string {
	if address != "" {
		return []string{"http.tls"}
	}
	return []string{"http.tls", "listen"}
}

// onReload calls adopt with each policy that replaces another, until ctx ends.
func onReload(ctx context.Context, current *policy.Current, adopt func(p, before *policy.Policy)) {
	before, replaced := current.Watch()
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-replaced:
			}
			var p *policy.Policy
			p, replaced = current.Watch()
			adopt(p, before)
			before = p
		}
	}()
}

// warnOfEachPolicy logs what the policy in force, and each after it, leaves undone.
func warnOfEachPolicy(ctx context.Context, o web.Options, server *web.Server) {
	notify.WarnOfEmptySinks(o.Policy.Get().Notify, o.Log)
	onReload(ctx, o.Policy, func(p, _ *policy.Policy) {
		notify.WarnOfEmptySinks(p.Notify, o.Log)
		server.WarnIfOpen(p)
	})
}
