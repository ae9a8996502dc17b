package goredis

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

func TestFindKeys(t *testing.T) {
	long := strings.Repeat("k", 40)
	for _, test := range []struct {
		arguments []any
		want      string // each key, with the bytes after it if it is written
	}{
		{[]any{"get", "a"}, "a"},
		{[]any{"GET", long}, long},
		{[]any{"get", []byte("a")}, "a"},
		{[]any{"get", 12}, "12"},
		{[]any{"get", &long}, long},
		{[]any{"get"}, ""},
		{[]any{}, ""},
		{[]any{"auth", "password"}, ""},
		{[]any{"new.command", "value"}, ""},
		{[]any{"set", "a", []byte("12345")}, "a+5"},
		{[]any{"mset", "a", "1", long, long}, "a+1 " + long + "+40"},
		{[]any{"mget", "a", "", "c"}, "a  c"},
		{[]any{"copy", "from", "to"}, "to+0 from"},
		{[]any{"zunionstore", "to", 2, "a", long, "weights", 1, 2}, "to+0 a " + long},
		{[]any{"sort", long, "store", "to"}, "to+0 " + long},
		{[]any{"eval", long, int64(2), "a", "b", "value"}, "a+0 b+5"},
		{[]any{"evalsha_ro", long, "1", "a", "value"}, "a"},
		{[]any{"eval", long, 0, "value"}, ""},
		{[]any{"eval", long, -1, "value"}, ""},
		{[]any{"xread", "block", 0, "streams", "a", "b", "$", "$"}, "a b"},
		{[]any{"blpop", "a", "b", 0}, "a+0 b+0"},
	} {
		keys := findKeys(redis.NewCmd(t.Context(), test.arguments...))
		var got []string
		for _, a := range keys.accesses {
			if a.write {
				a.key += fmt.Sprint("+", a.sent)
			}
			got = append(got, a.key)
		}
		keys.release()
		want(t, fmt.Sprint(test.arguments), strings.Join(got, " "), test.want)
	}
}
