package remedy

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/keyheat/keyheat/alert"
)

// haproxy's conditions are those of an acl line.
type haproxy struct{ log *Log }

func (haproxy) name() string { return "HAProxy" }

func (haproxy) unescape(logged string) (string, bool) {
	if strayByte.MatchString(logged) {
		return "", false
	}
	return unescapeBytes(logged, "#")
}

func (haproxy) method(name string) string { return "method " + name }

func (haproxy) target(pattern string) string { return "pathq -m reg '" + pattern + "'" }

func (h haproxy) sender(c alert.Culprit) string {
	path, _ := h.log.mapped("caller")
	address, err := netip.ParseAddr(c.Name)
	if c.Field != "caller" || (path != "" && path != "client") || err != nil || address.Zone() != "" {
		return ""
	}
	return "src " + address.String()
}

func (haproxy) acls(id string, conditions []string) (lines, all string) {
	lines = "# in the frontend, before its other http-request rules\n"
	var names []string
	for i, condition := range conditions {
		names = append(names, fmt.Sprint(id, "_", i+1))
		lines += "acl " + names[i] + " " + condition + "\n"
	}
	return lines, strings.Join(names, " ")
}

func (h haproxy) block(id string, conditions []string) string {
	lines, all := h.acls(id, conditions)
	return lines + "http-request deny deny_status 429 if " + all
}

// limit counts only what it lets through. The usual http_req_rate counts refusals too, and so refuses all for as long as a flood lasts.
func (h haproxy) limit(id string, conditions []string, perSecond float64) string {
	const leastCounted, longestPeriod = 10, 60
	seconds := min(parts(leastCounted, perSecond), longestPeriod)
	lines, all := h.acls(id, conditions)
	return lines + fmt.Sprintf(`http-request track-sc2 int(1) table %[1]s if %[2]s
http-request deny deny_status 429 if %[2]s { sc2_gpc0_rate ge %[3]d }
http-request sc-inc-gpc0(2) if %[2]s
# at the end of the file
backend %[1]s
  stick-table type integer size 10 store gpc0_rate(%[4]ds)`, id, all, parts(perSecond*float64(seconds), 1), seconds)
}
