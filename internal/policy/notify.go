package policy

// Notify says where incidents are delivered.
type Notify struct {
	Slack *Slack `yaml:"slack"`
}

// Slack is a webhook, or a bot token with a channel.
type Slack struct {
	WebhookURL string `yaml:"webhook_url"`
	Token      string `yaml:"token"`
	Channel    string `yaml:"channel"`
	APIURL     string `yaml:"api_url"`
}

func (n *Notify) validate(*checker) {}
