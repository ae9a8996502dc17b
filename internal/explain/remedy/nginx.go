package remedy

import (
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/action"
	"github.com/keyheat/keyheat/internal/policy"
)

// nginx's conditions are a variable and a regular expression, with a space between them.
type nginx struct{ log *Log }

var (
	// A layout may have $uri instead, which is decoded and rewritten.
	logsTarget = regexp.MustCompile(`\$\{?request(_uri)?\b`)
	logsPeer   = regexp.MustCompile(`\$\{?remote_addr\b`)
	// These have their values before the request is passed on.
	requestVariable   = regexp.MustCompile(`^((http|arg|cookie)_\w+|host|remote_addr|remote_user)$`)
	combinedVariables = map[string]string{"remote_addr": "remote_addr", "user": "remote_user", "user_agent": "http_user_agent", "referer": "http_referer"}
)

func (nginx) name() string { return "nginx" }

func (nginx) unescape(logged string) (string, bool) { return unescapeBytes(logged, `\x`) }

func (nginx) method(name string) string { return "$request_method ^" + name + "$" }

func (n nginx) target(pattern string) string {
	if n.log.LogFormat != "" && !logsTarget.MatchString(n.log.LogFormat) {
		return ""
	}
	return "$request_uri " + pattern
}

func (n nginx) sender(c alert.Culprit) string {
	variable := n.variableOf(c.Field)
	address, err := netip.ParseAddr(c.Name)
	switch name := regexLiteral(c.Name); {
	case !requestVariable.MatchString(variable), variable == "remote_addr" && err != nil:
		return ""
	case variable == "remote_addr" || err != nil:
		return "$" + variable + " ^" + name + "$"
	case address.Is4(): // the first of a header's list, with or without a port
		return "$" + variable + " ^" + name + "([,:]|$)"
	default:
		return "$" + variable + ` ^\[?` + name + `([,\]]|$)`
	}
}

func (n nginx) variableOf(field string) string {
	path, _ := n.log.mapped(field)
	switch layout := n.log.LogFormat; {
	case path != "" && layout == "":
		return combinedVariables[path]
	case path != "" || field != "caller":
		return path
	case layout == "" || logsPeer.MatchString(layout):
		return "remote_addr"
	case strings.Contains(layout, "http_x_forwarded_for"):
		return "http_x_forwarded_for"
	}
	return ""
}

// maps sets the variable id for a request that meets every condition, and leaves it empty for any other.
func (nginx) maps(id string, conditions []string) string {
	lines, value := "# at the end of http {}\n", "1"
	for i, condition := range conditions {
		variable, pattern, _ := strings.Cut(condition, " ")
		result := "$" + id
		if i < len(conditions)-1 {
			result += fmt.Sprint("_", i+1)
		}
		lines += fmt.Sprintf("map %s %s { '~%s' %s; }\n", variable, result, pattern, value)
		value = result
	}
	return lines
}

func (n nginx) block(id string, conditions []string) string {
	const inServer = "# in server {}\nif (%s) { return 429; }"
	if len(conditions) > 1 {
		return n.maps(id, conditions) + fmt.Sprintf(inServer, "$"+id)
	}
	variable, pattern, _ := strings.Cut(conditions[0], " ")
	return fmt.Sprintf(inServer, variable+" ~ '"+pattern+"'")
}

func (n nginx) limit(id string, conditions []string, perSecond float64) string {
	rate := fmt.Sprintf("%.0fr/s", perSecond)
	if perSecond != math.Trunc(perSecond) { // nginx takes only whole numbers
		rate = fmt.Sprintf("%dr/m", parts(60*perSecond, 1))
	}
	return n.maps(id, conditions) + fmt.Sprintf(`limit_req_zone $%[1]s zone=%[1]s:1m rate=%s;
# in server {}, and in each location that has a limit_req
limit_req zone=%[1]s burst=%[3]d nodelay;
limit_req_status 429; # in place of any other`, id, rate, parts(perSecond, 1))
}

// refillOnceInNginx reports whether it could advise the settings that end a stampede. The lock covers only an entry that is absent, and not one that has expired.
func (a *advice) refillOnceInNginx() bool {
	if _, ok := a.Log.proxy().(nginx); !ok || !a.pages() || a.class == policy.Transactional {
		return false
	}
	a.add(alert.Remedy{
		Action: action.Coalesce, Now: true, Command: "# beside proxy_cache, in place of any others\nproxy_cache_lock on;\nproxy_cache_use_stale updating;",
		Text: "Have nginx refill each expired page with one request, by adding these lines. The others get the old copy meanwhile, so leave out a page that must be fresh. " +
			reloadProxy,
	})
	return true
}
