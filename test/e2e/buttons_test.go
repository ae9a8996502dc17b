package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/state/oncall"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/kafkatest"
	"github.com/keyheat/keyheat/internal/testkit/slacktest"
	"github.com/keyheat/keyheat/test/rig"
)

const ackButton, silenceButton = "Acknowledge", "Silence for 1 hour"

var maria, tom = slacktest.User{ID: "U01", Name: "maria"}, slacktest.User{ID: "U02", Name: "tom"}

func TestButtonsReachEitherReplica(t *testing.T) {
	t.Parallel()
	r := rig.NewSite(t, kafkatest.Broker(t).Addr).Rig(t, 2)
	r.Policy.Slack = r.BotToken() + ", app_token: " + slacktest.AppToken
	pager := r.PagerDuty()
	replicas, traffic, incidents := r.Start(2), r.Traffic(rig.Load{}), r.Incidents()
	awaitConnections(t, r.Slack, 2)
	traffic.Heat(hot, overloaded)
	in := incidents.Await("a page", func(in alert.Incident) bool { return in.Severity == alert.Page })
	r.AwaitEvents(pager, "trigger "+in.ID)
	seen := awaitButtons(t, r.Slack, ackButton, silenceButton)
	for _, replica := range replicas {
		replica.AwaitBody("/incidents/"+in.ID, hotKey)
	}

	testkit.Must(t, r.Slack.Press(seen, ackButton, maria))
	r.AwaitEvents(pager, "trigger "+in.ID, "acknowledge "+in.ID)
	testkit.ExpectParts(t, awaitButtons(t, r.Slack, silenceButton).Body(), "Acknowledged by maria (Slack U01)")
	awaitReply(t, r.Slack, "Acknowledged by maria")
	for _, replica := range replicas {
		replica.AwaitBody("/incidents/"+in.ID, "maria (Slack U01)")
	}
	testkit.Must(t, r.Slack.Press(seen, ackButton, maria)) // which goes to the other replica
	for _, replica := range replicas {
		replica.AwaitOutput("took a press")
	}

	killed := r.Owner(replicas, slackTask)
	replicas[killed].Kill()
	awaitConnections(t, r.Slack, 1)
	testkit.Must(t, r.Slack.Press(seen, silenceButton, tom))
	testkit.ExpectParts(t, awaitButtons(t, r.Slack).Body(), "Silenced by tom (Slack U02)")

	traffic.Cool()
	replicas[1-killed].AwaitBody("/incidents/"+in.ID, "has resolved")
	testkit.Must(t, r.Slack.Press(seen, ackButton, tom))
	replicas[1-killed].Await(func() error {
		if told := r.Slack.Ephemeral(); len(told) != 1 || told[0].User != tom.ID || !strings.Contains(told[0].Text, "has resolved") {
			return fmt.Errorf("the users were told %+v", told)
		}
		return nil
	})
	awaitAuthors(t, r, "maria (Slack U01)", "tom (Slack U02)")
	for _, replica := range replicas {
		if log := replica.Stderr(); strings.Contains(log, slacktest.AppToken) || strings.Contains(log, slacktest.SocketSecret) {
			t.Errorf("a secret is in the log:\n%s", log)
		}
	}
}

func TestWatchTakesPresses(t *testing.T) {
	t.Parallel()
	slack := slacktest.Start(t)
	const policy = "sources: [{name: shop, capacity: {requests: %d}}]\nnotify: {slack: {channel: ops, token: %s, app_token: %s, api_url: %q}}"
	config := testkit.WriteFile(t, "keyheat.yaml", fmt.Sprintf(policy, rig.Capacity, slacktest.Token, slacktest.AppToken, slack.APIURL()))
	testkit.ExpectParts(t, testkit.Run(t, exec.Command(testkit.Binary(t), "check", "--config", config, "--notify")), "app_token): accepted")

	cmd := exec.Command(testkit.Binary(t), "watch", "--config", config, "--listen", testkit.FreeAddr(t))
	input, err := cmd.StdinPipe()
	testkit.Must(t, err)
	watch := testkit.Start(t, cmd)
	awaitConnections(t, slack, 1)
	_, err = fmt.Fprintln(input, fiveHotSeconds(hotKey))
	testkit.Must(t, err)
	testkit.Must(t, slack.Press(awaitButtons(t, slack, ackButton, silenceButton), ackButton, maria))
	testkit.ExpectParts(t, awaitButtons(t, slack, silenceButton).Body(), "Acknowledged by maria")
	testkit.Must(t, input.Close())
	if code := watch.Wait(); code != 0 {
		t.Errorf("watch exited with %d at the end of its input", code)
	}
}

// awaitAuthors waits until Kafka has acknowledgements and silences by just these, in order.
func awaitAuthors(t *testing.T, r *rig.Rig, want ...string) {
	t.Helper()
	records := r.Follow("oncall")
	r.Eventually(func() error {
		var got []string
		for _, record := range records() {
			entry, err := oncall.Decode(record.Value)
			testkit.Must(t, err)
			if entry.Ack != nil {
				got = append(got, entry.Ack.By)
			} else if entry.Silence != nil {
				got = append(got, entry.Silence.By)
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the entries are by %q, want %q", got, want)
		}
		return nil
	})
}

func awaitConnections(t *testing.T, slack *slacktest.Server, want int) {
	t.Helper()
	testkit.Eventually(t, testkit.Patience, func() error {
		if got := slack.Connections(); got != want {
			return fmt.Errorf("the stand-in has %d connections, want %d", got, want)
		}
		return nil
	})
}

// awaitButtons waits until the latest message outside a thread has just these.
func awaitButtons(t *testing.T, slack *slacktest.Server, want ...string) (latest slacktest.Message) {
	t.Helper()
	testkit.Eventually(t, testkit.Patience, func() error {
		for _, m := range slack.Messages() {
			if m.Thread == "" {
				latest = m
			}
		}
		if latest.Timestamp == "" || !slices.Equal(latest.Buttons(), want) {
			return fmt.Errorf("want the buttons %q in:\n%s", want, latest.Body())
		}
		return nil
	})
	return latest
}

func awaitReply(t *testing.T, slack *slacktest.Server, text string) {
	t.Helper()
	testkit.Eventually(t, testkit.Patience, func() error {
		if !slices.ContainsFunc(slack.Messages(), func(m slacktest.Message) bool { return m.Thread != "" && strings.Contains(m.Body(), text) }) {
			return fmt.Errorf("no reply says %q", text)
		}
		return nil
	})
}
