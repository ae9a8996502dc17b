package page

import (
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/wording"
	"github.com/keyheat/keyheat/internal/testkit/alerttest"
	"github.com/keyheat/keyheat/internal/testkit/statustest"
)

func TestCardLeadsWithItsReasoning(t *testing.T) {
	in := alerttest.Example("tenant")
	in.Tenant, in.Evidence.PartitionRate = "<img src=x>", 1700
	in.Details = wording.Details(&in)
	s := statustest.Calm("shop", in.At)
	s.Incidents = []alert.Incident{in}
	for _, document := range []string{live(t, in.At, "", s), report(t, s)} {
		reads(t, document, "Hot partition p2 on shop, from tenant <img src=x> on key family invoice:*",
			"Others on p2 wait 1.9 s, usually 4.1 ms. Tenant <img src=x> on key family invoice:* is 88% of the requests.",
			"Tenant <img src=x> on key family invoice:* 1,500 requests/s Partition p2 1,700 requests/s", "Blamed by volume", "Family invoice:*")
		if strings.Contains(document, "<img") {
			t.Error("a tenant's name became markup")
		}
	}
}

func TestCardCallsAppliedOnlyWhatAClientReports(t *testing.T) {
	in := alerttest.Example("tenant")
	in.Apply = []string{"limit_key", "local_cache"}
	in.Remedies = []alert.Remedy{{Action: "limit_key", Now: true, Text: "Limit this key."}, {Action: "local_cache", Text: "Clients keep it."}}
	in.Mitigation = &alert.Mitigation{Demand: 100, Of: "reads", Absorbed: []alert.Absorption{{Action: "local_cache", Rate: 50}}}
	s := statustest.Calm("shop", in.At)
	s.Incidents = []alert.Incident{in}
	reads(t, live(t, in.At, "", s), "Applied Clients keep it. Now Limit this key. Offered No client has reported applying limit_key.")
}
