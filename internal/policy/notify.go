package policy

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/alert/webhook"
)

const (
	maxRoutes       = 200
	maxChannelBytes = 255
	appTokenPrefix  = "xapp-"
)

// Notify says where incidents are delivered, and what their messages link to.
type Notify struct {
	Slack        *Slack        `yaml:"slack"`
	Webhook      *Webhook      `yaml:"webhook"`
	PagerDuty    *PagerDuty    `yaml:"pagerduty"`
	Alertmanager *Alertmanager `yaml:"alertmanager"`
	StatusURL    string        `yaml:"status_url"`
	GrafanaURL   string        `yaml:"grafana_url"`
	RunbookURL   string        `yaml:"runbook_url"`
}

// Slack is a webhook, or a bot token with a channel. It takes what no route does.
type Slack struct {
	WebhookURL string  `yaml:"webhook_url"`
	Token      string  `yaml:"token"`
	AppToken   string  `yaml:"app_token"` // turns on the buttons
	Channel    string  `yaml:"channel"`
	APIURL     string  `yaml:"api_url"`
	Routes     []Route `yaml:"routes"`
}

// Conditions choose the incidents that meet all of them.
type Conditions struct {
	Sources  []string `yaml:"sources"`
	Severity string   `yaml:"severity"`
	Owners   []string `yaml:"owners"`
}

// A Route sends some incidents to a channel or a webhook.
type Route struct {
	Conditions `yaml:",inline"`
	Channel    string `yaml:"channel"`
	WebhookURL string `yaml:"webhook_url"`
}

// Webhook receives each incident's JSON, signed.
type Webhook struct {
	URL    string `yaml:"url"`
	Secret string `yaml:"secret"`
}

// Configured reports whether there is anywhere to post. An empty variable in
// webhook_url turns Slack off, so that one file serves with and without it.
func (s *Slack) Configured() bool {
	return s != nil && (s.WebhookURL+s.Token+s.AppToken+s.Channel != "" || len(s.Routes) > 0)
}

// Matches reports whether an incident meets the conditions.
func (r Conditions) Matches(in *alert.Incident) bool {
	owned := in.Rule != nil && !in.Rule.Expired && slices.Contains(r.Owners, in.Rule.Owner)
	return (len(r.Sources) == 0 || slices.Contains(r.Sources, in.Source)) &&
		(r.Severity == "" || r.Severity == string(in.Severity)) &&
		(len(r.Owners) == 0 || owned)
}

func (r Conditions) validate(c *checker, at string) {
	c.require(len(r.Sources)+len(r.Owners)+len(r.Severity) > 0, at, "give sources, severity or owners to match")
	if r.Severity != "" {
		c.oneOf(r.Severity, at+".severity", string(alert.Page), string(alert.Notice))
	}
}

func (n *Notify) validate(c *checker) {
	tidyURL(c, &n.StatusURL, "notify.status_url")
	c.require(!strings.ContainsAny(n.StatusURL, "@?#"), "notify.status_url", "give the status page's address, with no password or query")
	tidyURL(c, &n.GrafanaURL, "notify.grafana_url")
	tidyURL(c, &n.RunbookURL, "notify.runbook_url")
	if n.Slack != nil && !c.visits() {
		n.Slack.validate(c, "notify.slack")
	}
	if n.PagerDuty != nil && !c.visits() {
		n.PagerDuty.validate(c, "notify.pagerduty")
	}
	if n.Alertmanager != nil {
		n.Alertmanager.validate(c, "notify.alertmanager")
	}
	if w := n.Webhook; w != nil {
		tidyURL(c, &w.URL, "notify.webhook.url")
		c.require(w.URL != "", "notify.webhook.url", "give the address to post to")
		w.Secret = strings.TrimSpace(w.Secret)
		_, err := webhook.ParseSecret(w.Secret)
		c.check(err, "notify.webhook.secret")
	}
}

func (s *Slack) validate(c *checker, at string) {
	s.Token, s.AppToken = strings.TrimSpace(s.Token), strings.TrimSpace(s.AppToken)
	tidyURL(c, &s.WebhookURL, at+".webhook_url")
	tidyURL(c, &s.APIURL, at+".api_url")
	if !s.Configured() {
		return
	}
	s.validateTokens(c, at)
	c.require(s.APIURL == "" || s.Token != "", at+".api_url", "it applies to a token; a webhook is posted to at webhook_url")
	s.validateDestination(c, at, s.Channel, s.WebhookURL)
	c.require(len(s.Routes) <= maxRoutes, at+".routes", "at most %d are supported", maxRoutes)
	for i := range s.Routes {
		r, at := &s.Routes[i], fmt.Sprintf("%s.routes.%d", at, i)
		r.validate(c, at)
		tidyURL(c, &r.WebhookURL, at+".webhook_url")
		s.validateDestination(c, at, r.Channel, r.WebhookURL)
	}
}

func (s *Slack) validateTokens(c *checker, at string) {
	c.require(!strings.ContainsFunc(s.Token, unicode.IsSpace), at+".token", "a token holds no spaces")
	c.require(!strings.HasPrefix(s.Token, appTokenPrefix), at+".token", "this is an app-level token, which goes in app_token; the bot token begins with xoxb-")
	if s.AppToken == "" {
		return
	}
	c.require(!strings.ContainsFunc(s.AppToken, unicode.IsSpace), at+".app_token", "a token holds no spaces")
	c.require(strings.HasPrefix(s.AppToken, appTokenPrefix), at+".app_token", "want an app-level token, which begins with %s; make one on the app's Basic Information page", appTokenPrefix)
	c.require(s.Token != "", at+".app_token", "buttons need notify.slack.token too, since only a bot can edit its messages")
}

func (s *Slack) validateDestination(c *checker, at, channel, webhookURL string) {
	c.require(channel != "" || webhookURL != "", at, `give a webhook_url, or a channel for the token (quote a "#name", or YAML reads a comment)`)
	c.require(channel == "" || webhookURL == "", at, "give channel or webhook_url, not both: a webhook has its own channel")
	c.require(channel == "" || webhookURL != "" || s.Token != "", at+".channel", "posting to a channel needs notify.slack.token")
	c.require(len(channel) <= maxChannelBytes && !strings.Contains(channel, "://"), at+".channel", "give a channel's name or id")
}

// tidyURL drops the newline that a secret's file leaves, and checks the rest without quoting it.
func tidyURL(c *checker, address *string, at string) {
	if *address = strings.TrimSpace(*address); *address != "" {
		u, err := url.Parse(*address)
		c.require(err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != "", at, "want a URL that begins with https:// or http://")
	}
}
