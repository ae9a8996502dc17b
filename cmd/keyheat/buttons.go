package main

import (
	"context"
	"sync"

	"github.com/keyheat/keyheat/internal/notify/buttons"
	"github.com/keyheat/keyheat/internal/web"
)

// startButtons acts on presses in Slack whenever the policy has an app token, until ctx ends or stop is called.
func startButtons(ctx context.Context, o web.Options) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { buttons.Run(ctx, buttons.Setup{Actions: o.Actions(), Loading: o.Loading, Log: o.Log}) })
	return func() {
		cancel()
		running.Wait()
	}
}
