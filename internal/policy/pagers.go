package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
)

// RoutingKeyBytes is the length of a PagerDuty integration's key.
const RoutingKeyBytes = 32

const maxPeers = 10

// PagerDuty takes the pages that no route does.
type PagerDuty struct {
	RoutingKey string           `yaml:"routing_key"`
	APIURL     string           `yaml:"api_url"`
	Routes     []PagerDutyRoute `yaml:"routes"`
}

// A PagerDutyRoute with no routing key has the section's.
type PagerDutyRoute struct {
	Conditions `yaml:",inline"`
	RoutingKey string `yaml:"routing_key"`
}

// Alertmanager is one cluster, with the URL of each peer. It takes the pages that no route does.
type Alertmanager struct {
	URLs   []string            `yaml:"urls"`
	Routes []AlertmanagerRoute `yaml:"routes"`
}

// An AlertmanagerRoute with no URLs has the section's.
type AlertmanagerRoute struct {
	Conditions `yaml:",inline"`
	URLs       []string `yaml:"urls"`
}

// Configured reports whether there is a service to page. As with Slack, an empty variable turns it off.
func (p *PagerDuty) Configured() bool { return p != nil && (p.RoutingKey != "" || len(p.Routes) > 0) }

// Pages reports whether a pager's route takes this incident. It takes a notice only if it says so.
func (r Conditions) Pages(in *alert.Incident) bool {
	return r.Matches(in) && (in.Severity == alert.Page || r.Severity != "")
}

func (p *PagerDuty) validate(c *checker, at string) {
	tidyURL(c, &p.APIURL, at+".api_url")
	tidyRoutingKey(c, &p.RoutingKey, at)
	c.require(len(p.Routes) <= maxRoutes, at+".routes", "at most %d are supported", maxRoutes)
	for i := range p.Routes {
		r, at := &p.Routes[i], fmt.Sprintf("%s.routes.%d", at, i)
		r.validate(c, at)
		tidyRoutingKey(c, &r.RoutingKey, at)
		c.require(r.RoutingKey != "" || p.RoutingKey != "", at, "give a routing_key here, or one for the whole section")
	}
}

// A key of another length is let through with a stand-in or a compatible service in mind; PagerDuty itself refuses it.
func tidyRoutingKey(c *checker, key *string, at string) {
	*key = strings.TrimSpace(*key)
	c.require(!strings.ContainsAny(*key, " \t\r\n/"), at+".routing_key", "give the integration key of an Events API v2 integration, which has %d characters", RoutingKeyBytes)
}

func (a *Alertmanager) validate(c *checker, at string) {
	c.require(len(a.URLs)+len(a.Routes) > 0, at+".urls", "list the address of each peer")
	tidyPeers(c, a.URLs, at)
	c.require(len(a.Routes) <= maxRoutes, at+".routes", "at most %d are supported", maxRoutes)
	for i, r := range a.Routes {
		at := fmt.Sprintf("%s.routes.%d", at, i)
		r.validate(c, at)
		tidyPeers(c, r.URLs, at)
		c.require(len(r.URLs)+len(a.URLs) > 0, at, "give urls here, or for the whole section")
	}
}

func tidyPeers(c *checker, urls []string, at string) {
	c.require(len(urls) <= maxPeers, at+".urls", "at most %d are supported", maxPeers)
	for i := range urls {
		at := fmt.Sprintf("%s.urls.%d", at, i)
		tidyURL(c, &urls[i], at)
		c.require(urls[i] != "", at, "this entry is empty")
		c.require(!slices.Contains(urls[:i], urls[i]), at, "this address is listed twice")
	}
}
