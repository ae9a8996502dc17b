package wording

import (
	"fmt"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/reason"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
)

// NoData gives the summary of a no_data notice.
func NoData(in *alert.Incident) string {
	cause, known := map[string]string{
		reason.Silent: "it has fallen silent", reason.Rejected: "most records are rejected", reason.Stalled: "Kafka partitions are stalled",
		reason.Thin: "nearly all of its traffic has gone", reason.Behind: "some sender's records come too late", reason.Ahead: "some sender's clock is ahead",
		reason.Unreachable: "the store cannot be read", reason.Skipped: "keyheat has failed to judge it",
		reason.SchemaRegistry: "records wait for the schema registry",
	}[in.Evidence.Reason]
	if !known {
		return Headline(in)
	}
	return Headline(in) + ": " + cause
}

// Silence says for how long no record has come.
func Silence(length time.Duration) string {
	return fmt.Sprintf("No record has come for %v. Nothing can be detected, and open incidents stay open.", length.Round(time.Second))
}

// Unreachable names the nodes from which a collector gets no answer, and gives the first one's problem if that is known.
func Unreachable(nodes []string, length time.Duration, problem string) string {
	const mostNamed = 5
	if problem != "" {
		problem = " The error is: " + phrase.Line(problem) + "."
	}
	return fmt.Sprintf("keyheat has not been able to read %s for %v. Nothing there can be detected, and its open incidents stay open.%s",
		phrase.Names(nodes, mostNamed), length.Round(time.Second), problem)
}

// Stall names some Kafka partitions that are further behind than a time.
func Stall(by time.Duration, behind []string) string {
	return fmt.Sprintf("Kafka partitions are over %v behind, among them %s. "+
		"Verdicts rest on the others, and nothing resolves until they have caught up.", by, strings.Join(behind, ", "))
}

// Held names some Kafka partitions that wait for the schema registry, and says why it does not serve them.
func Held(kafkaPartitions []string, cause string, horizon time.Duration) string {
	return fmt.Sprintf("Kafka partitions wait for the schema registry, among them %s: %s. "+
		"Their records stay in Kafka until it answers. Those that wait for over %v may then be rejected as late.", strings.Join(kafkaPartitions, ", "), cause, horizon)
}

// Rejection says what share of the records is rejected, and the lateness that would keep late ones, or 0 if none would.
func Rejection(share float64, commonest ingest.Reason, neededLateness, horizon time.Duration) string {
	text := fmt.Sprintf("%s of records are rejected, mostly as %s.", phrase.Percent(share), phrase.Name(string(commonest)))
	switch {
	case commonest != eventtime.Late:
		return text
	case neededLateness == 0:
		return text + fmt.Sprintf(" They are further behind than the horizon of %v, which lateness cannot exceed. Check their sender's clock and its shipper.", horizon)
	}
	return text + fmt.Sprintf(" A lateness of %v would have kept them.", neededLateness)
}

// Skipped says how much of a source's time has gone unjudged.
func Skipped(length time.Duration) string {
	return fmt.Sprintf("A bug in keyheat has made it skip %s of traffic. Trouble in skipped time is not found, and open incidents stay open through it.", phrase.Duration(length))
}

// Thin says for how long the traffic has all but gone, and how long open incidents will wait for it.
func Thin(length, longest time.Duration) string {
	return fmt.Sprintf("Traffic has been under a tenth of the usual for %s, so most of the log may be missing. "+
		"Open incidents stay open until it returns, for up to %s.", phrase.Duration(length), phrase.Duration(longest))
}

// SenderBehind says how far off some sender's records are.
func SenderBehind(behind, horizon time.Duration) string {
	rounded := behind.Round(5 * time.Second)
	text := fmt.Sprintf("Some sender is %s behind, so its records are rejected as late. Check the hosts' clocks, and then their shippers.", phrase.Duration(rounded))
	if needed := rounded + 10*time.Second; needed <= horizon {
		text += fmt.Sprintf(" A lateness of %v would keep them, and delay every alert by as much.", needed)
	}
	return text
}

// SenderAhead says that some sender's records are from the future.
func SenderAhead(horizon time.Duration) string {
	return fmt.Sprintf("Some sender is over %s ahead, so its records are rejected. Check the hosts' clocks and time zones.", phrase.Duration(horizon))
}
