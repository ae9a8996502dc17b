package remedy

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/rediscmd"
	"github.com/keyheat/keyheat/internal/policy"
)

const addLogin = "Give redis-cli your login."

var nodeAddress = regexp.MustCompile(`^(\w[\w.-]{0,252}|\[[0-9a-f:.]{2,45}\]):\d{1,5}$`)

// redisCLI begins a command for the incident's node, and is empty if that has no address.
func (a *advice) redisCLI() string {
	node := cmp.Or(a.Partition, a.Evidence.WorstPartition)
	if a.Store != policy.Redis || !nodeAddress.MatchString(node) {
		return ""
	}
	host, port, _ := net.SplitHostPort(node) // it has matched
	return "redis-cli -h " + host + " -p " + port
}

// atRedis prefers to refuse a costly command, since that lasts. Redis can limit no rate, and an ACL rule cannot single out a key.
func (a *advice) atRedis() (s step, ok bool) {
	cli := a.redisCLI()
	if cli == "" {
		return step{}, false
	}
	if name := a.commandName(); a.costly() && canBeRefused(name) {
		return step{
			first:   "Refuse " + strings.ToUpper(name) + " on this node, for every key, until its caller is fixed.",
			command: cli + " ACL SETUSER default -" + name,
			price:   "Whatever uses " + strings.ToUpper(name) + " then gets errors, so first see that nothing vital does.",
			how:     addLogin + " If the callers have an ACL user, name it in place of default. To undo this, run it with +" + name + ".",
		}, true
	}
	// A caller is a host, and Redis kills only by host and port.
	caller, err := netip.ParseAddr(a.Caller)
	if err != nil || caller.Zone() != "" {
		return step{}, false
	}
	return step{
		first: "Disconnect caller " + caller.String() + ", and stop the process there that sends these requests.",
		command: fmt.Sprintf(`%[1]s CLIENT LIST TYPE normal | awk 'index($2, "addr=%[2]s") == 1 { print "CLIENT KILL ID", substr($1, 4) }' | %[1]s`,
			cli, net.JoinHostPort(caller.String(), "")),
		price: "The command closes all of that host's connections, but a client that is still running reconnects at once.",
		how:   addLogin,
	}, true
}

// canBeRefused reports a command whose cost grows with its data, other than those that little can do without.
func canBeRefused(name string) bool {
	return insteadOf(name) != "" && !rediscmd.RunsScript(name) && !slices.Contains([]string{"del", "publish", "spublish"}, name)
}

// endScript helps only once a script has passed its time limit.
func (a *advice) endScript() {
	name := a.commandName()
	if a.Store != policy.Redis || !a.pages() || !a.costly() || !rediscmd.RunsScript(name) {
		return
	}
	kill := "SCRIPT KILL"
	if strings.HasPrefix(name, "fcall") {
		kill = "FUNCTION KILL"
	}
	r := alert.Remedy{Action: "end_holder", Now: true, Text: "End the script that is running, with " + kill + ". " +
		"NOTBUSY means that each call ends by itself, and UNKILLABLE that this one has written and cannot be ended."}
	if cli := a.redisCLI(); cli != "" {
		r.Text, r.Command = r.Text+" "+addLogin, cli+" "+kill
	}
	a.add(r)
}
