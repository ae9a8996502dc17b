package main

import (
	"context"
	"errors"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/keyheat/keyheat/correlate"
	"github.com/keyheat/keyheat/internal/changehook"
	"github.com/keyheat/keyheat/internal/web"
)

func listenFlag(cmd *cobra.Command, address *string) {
	cmd.Flags().StringVar(address, "listen", "", "the `address` of the status page and /metrics, in place of the policy's (default 127.0.0.1:9477)")
}

// listen binds the HTTP server. When nobody chose the address, any free port will do if the usual one is taken.
func listen(address string, anyPort bool, options web.Options, publish func(context.Context, correlate.Change) error) (*web.Server, error) {
	p := options.Policy
	if options.Version = version(); p.Changes.Secret != "" {
		options.Changes = changehook.New(p.Changes, publish, options.Log)
	}
	if address != "" {
		p.Listen = address
	}
	server, err := web.New(options)
	if anyPort && address == "" && errors.Is(err, syscall.EADDRINUSE) {
		p.Listen = "127.0.0.1:0"
		return web.New(options)
	}
	return server, err
}
