package redis

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/internal/input/collect"
	"github.com/keyheat/keyheat/internal/testkit"
)

const busyScript = "-BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."

func hasFailedProbes(p collect.Poll) bool {
	return slices.ContainsFunc(p.Probes, func(probe collect.Probe) bool { return probe.Failed })
}

func TestAScriptFailsProbesAndLoadingHasNone(t *testing.T) {
	t.Parallel()
	together(t, map[string]bool{"with PING": true, "with HELLO": false}, func(t *testing.T, mayPing bool) {
		s := startStandIn(t, redis7, map[string]string{"hello": emptyList})
		ping := func(answer string) {
			if !mayPing {
				answer = noPermission
			}
			s.say("ping", answer)
		}
		ping("+PONG")
		collected := startCollecting(t, collectorOf(t, "redis://"+s.address))
		collected.await(1, hasProbes)

		s.set("loading:1")
		ping("-LOADING Redis is loading the dataset in memory")
		loading := collected.await(3, hasFailed)
		testkit.ExpectParts(t, loading[0].Err.Error(), "it is loading its data")
		for _, p := range collected.all(hasProbes) {
			if last := p.Probes[len(p.Probes)-1]; hasFailedProbes(p) || last.At.After(loading[1].Until) {
				t.Errorf("while it loads, there are %+v", p.Probes)
			}
		}

		s.set("loading:0")
		ping(busyScript)
		s.say("info", busyScript)
		collected.await(1, hasFailedProbes)
		if refused := s.count("ping"); !mayPing && refused != 1 {
			t.Errorf("PING was refused %d times", refused)
		}
	})
}

func TestProbesThatAreRefusedAreABlindSpotAndNotTriedAgainSoon(t *testing.T) {
	t.Parallel()
	s := startStandIn(t, redis7, map[string]string{"ping": noPermission})
	collector := collectorOf(t, "redis://:secret@"+s.address)
	survey, err := collector.Survey(t.Context())
	testkit.Must(t, err)
	testkit.ExpectParts(t, survey.String(), "Cannot see how long requests wait", "+ping", "!Sees how long")
	collected := startCollecting(t, collector)
	collected.await(1, blindTo("how long requests wait"))
	collected.await(5, hasFigures)
	if tries := s.count("hello"); tries != 2 || len(collected.all(hasProbes)) > 0 {
		t.Errorf("%d tries, of which the survey made one, gave %+v", tries, collected.all(hasProbes))
	}
}

func TestAClustersProbesAreLimited(t *testing.T) {
	for nodes := 1; nodes <= maxMembers; nodes++ {
		every := probeEvery(nodes)
		if rate := nodes * int(time.Minute/every) / 60; rate > mostProbes || every > collect.ProbeEvery && rate < mostProbes*9/20 {
			t.Fatalf("%d nodes get %d probes a second", nodes, rate)
		}
	}
}

func TestAProblemSaysWhatToCheckAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	password := strings.Repeat("secret", 30)
	answering := func(answer string) string {
		return serve(t, func([]string) string { return answer + "\r\n" })
	}
	for want, url := range map[string]string{
		"the connection is refused (check":  "redis://" + testkit.FreeAddr(t),
		"check the URL's user and password": "redis://ann:" + password + "@" + answering("-ERR no user ann with "+password[:128]),
		"unknown command AUTH":              "redis://:" + password + "@" + answering("-ERR unknown command 'AUTH', with args beginning with: '"+password[:128]+"'"),
		"max number of clients":             "redis://:" + password + "@" + answering("-ERR max number of clients reached"),
		"the user needs +info":              "redis://" + answering(noPermission),
		"protected mode":                    "redis://" + answering("-DENIED Redis is running in protected mode"),
		"does not answer as Redis does":     "redis://" + answering("HTTP/1.1 400 Bad Request"),
		"it is a Sentinel":                  "redis://" + startStandIn(t, "redis_mode:sentinel", nil).address,
	} {
		collector := collectorOf(t, url)
		_, err := collector.Survey(t.Context())
		if err == nil {
			t.Fatalf("no error says %q", want)
		}
		testkit.ExpectParts(t, err.Error(), "cannot read Redis at 127.0.0.1:", want, "!secret")
		if p := startCollecting(t, collector).await(1, hasFailed)[0]; p.Err.Error() != err.Error() {
			t.Errorf("a poll says %q, and the survey %q", p.Err, err)
		}
	}
}
