package sink

import (
	"context"
	"net/http"

	"github.com/keyheat/keyheat/alert/webhook"
	"github.com/keyheat/keyheat/internal/policy"
)

type webhookSink struct {
	router
	client webhook.Client
}

func newWebhook(n policy.Notify, transport http.RoundTripper) Sink {
	s := &webhookSink{}
	if n.Webhook != nil {
		key, _ := webhook.ParseSecret(n.Webhook.Secret) // the policy has checked it
		s.client = webhook.Client{URL: n.Webhook.URL, Key: key, Transport: transport}
		s.add(policy.Conditions{}.Matches, Destination{Key: keyFor("url", n.Webhook.URL), Label: "notify.webhook.url", Manner: Feed})
	}
	return s
}

func (s *webhookSink) Send(ctx context.Context, _ string, call Call) ([]Ref, error) {
	return nil, s.client.Send(ctx, *call.Items[0].Lead(), call.Now)
}
