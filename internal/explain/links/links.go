// Package links makes the addresses that an alert or a page offers with an incident.
package links

import (
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/state/alertinfo"
)

const (
	dashboardPath = "d/keyheat-hot-keys"
	// MaxLabelRunes is the longest name that a metric's label holds as it is.
	MaxLabelRunes = 200
	// The dashboard opens early enough to show the changes that came before. Its figures
	// are those at its end, for which Prometheus looks back no more than 5 minutes.
	shownBefore, shownAfter = 15 * time.Minute, 4 * time.Minute
)

// Web returns an address if it is a web page's and holds no password, or else nothing.
func Web(address string) string {
	u, err := url.Parse(address)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" || u.User != nil {
		return ""
	}
	return u.String()
}

// Incident returns the address of an incident's page, below that of the status page.
func Incident(statusURL, id string) string {
	if Web(statusURL) == "" {
		return ""
	}
	return strings.TrimRight(statusURL, "/") + "/incidents/" + url.PathEscape(id)
}

// Dashboard links as narrowly as it can. A name that is cut or spelt out in its series
// would select nothing, so it is left out, as is one with which the address no longer fits.
func Dashboard(grafanaURL string, in *alert.Incident, fits func(address string) bool) (best string) {
	base, err := url.Parse(Web(grafanaURL))
	if err != nil || base.Host == "" {
		return ""
	}
	address, query := base.JoinPath(dashboardPath), base.Query()
	query.Set("from", strconv.FormatInt(in.StartedAt.Add(-shownBefore).UnixMilli(), 10))
	query.Set("to", strconv.FormatInt(in.At.Add(shownAfter).UnixMilli(), 10))
	key := in.Key
	if in.KeyBase64 != "" {
		key = ""
	}
	for _, variable := range [][2]string{{"var-source", in.Source}, {"var-partition", in.Partition}, {"var-key", key}} {
		name, label := variable[0], variable[1]
		if label == "" || phrase.Printable(label, MaxLabelRunes) != label {
			continue
		}
		query.Set(name, label)
		address.RawQuery = query.Encode()
		if fits(address.String()) {
			best = address.String()
		} else {
			query.Del(name)
		}
	}
	return best
}

// AnyLength is the fits of a medium that has room for whatever a dashboard's address holds.
func AnyLength(string) bool { return true }

// Runbook returns the address of the key's own runbook, or else of the verdict's section in the general one.
func Runbook(runbookURL string, in *alert.Incident) string {
	if own := alertinfo.RuleInForce(in).Runbook; own != "" { // which may be text and not an address
		return Web(own)
	}
	page, _, _ := strings.Cut(runbookURL, "#")
	return Web(page + "#" + url.PathEscape(string(in.Kind)))
}
