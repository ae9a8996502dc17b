package remedy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/explain/remedy"
	"github.com/keyheat/keyheat/internal/policy"
)

func TestACounterIsSplitOnlyWhereThatHelps(t *testing.T) {
	for _, c := range []struct {
		store         string
		nodes         int
		allowed, want string
	}{
		{policy.Redis, 3, "split_key", "split_key"},
		{policy.Redis, 1, "split_key", ""},
		{policy.RedisCluster, 1, "split_key", "split_key"}, // its other nodes may only be idle
		{policy.RedisCluster, 3, "split_key batch_writes", "batch_writes"},
	} {
		in := situation{alert.HotKey, "writes", policy.Counter, c.store, func(in *alert.Incident) { in.Evidence.Partitions = c.nodes }}.advised()
		context := remedy.Context{Store: c.store, Headroom: 0.7}
		in.Apply = remedy.Choose(&in, context, strings.Fields(c.allowed))
		if got := strings.Join(in.Apply, " "); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
		remedy.Advise(&in, context)
		if slices.Contains(in.CouldApply, "split_key") {
			t.Errorf("%+v: a split is suggested", c)
		}
	}
}
