package simulation

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/summary/eventtime"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

const second, minute = time.Second, time.Minute

// timeline runs a script on two replicas. Their detector changes owner every
// so often, so that each script also shows that a checkpoint holds enough.
func timeline(t *testing.T, s settings, script func(*world)) {
	t.Helper()
	virtualtime.Test(t, func(t *testing.T) {
		w := newWorld(t, s, 2)
		var failOver func()
		failOver = func() {
			w.detect.crashNext = true
			w.after(17*second+w.now()/4, failOver)
		}
		w.after(17*second, failOver)
		script(w)
	})
}

// hotBetween is calm traffic in some Kafka partitions, with the key "hot" spread over them for a time.
func (w *world) hotBetween(from, to, delay time.Duration, kafkaPartitions ...int) func() {
	return func() {
		if w.sendCalm(delay, kafkaPartitions...); w.between(from, to) {
			w.sendHot("hot", delay, kafkaPartitions...)
		}
	}
}

func (w *world) expectOneEpisode(from, to time.Duration) {
	w.Helper()
	w.expect("firing hot_key hot", "resolved hot_key hot")
	w.expectHot(from, to)
}

func (w *world) expectHot(from, to time.Duration) {
	w.Helper()
	updates := w.about("hot")
	last := updates[len(updates)-1]
	if began, ended := last.StartedAt.Sub(w.began), last.EndedAt.Sub(w.began); began != from || ended != to {
		w.Errorf("it was hot from %v to %v, want %v to %v", began, ended, from, to)
	}
}

func (w *world) expectFirstUpdateBy(limit time.Duration) update {
	w.Helper()
	updates := w.about("hot")
	if len(updates) == 0 {
		w.Fatalf("no update by %v", w.now())
	}
	if updates[0].committed > limit {
		w.Errorf("the first update came at %v, want it by %v", updates[0].committed, limit)
	}
	return updates[0]
}

func TestIdleKafkaPartitionsDelayNothing(t *testing.T) {
	for _, busy := range [][]int{everyKafkaPartition(), {2}} {
		timeline(t, settings{}, func(w *world) {
			w.runUntil(100*second, w.hotBetween(20*second, 30*second, 0, busy...))
			if u := w.expectFirstUpdateBy(26 * second); u.Partial {
				w.Errorf("with traffic in Kafka partitions %v, the update is partial", busy)
			}
			w.expectOneEpisode(20*second, 30*second)
			w.expectRejected(nil)
		})
	}
}

func TestStalledKafkaPartitionDelaysAHotKeyByTenSecondsAtMost(t *testing.T) {
	for name, stall := range map[string]func(*world){
		"its leader is away": func(w *world) {
			w.kafkaPartitions[3].speed = 0
			w.after(2*minute, func() { w.kafkaPartitions[3].speed = unlimited })
		},
		"nobody reports it": func(w *world) {
			w.members = append(w.members, w.newMember())
			w.assign(3, w.members[2])
			w.restart(2, 2*minute)
		},
	} {
		t.Run(name, func(t *testing.T) {
			timeline(t, settings{}, func(w *world) {
				traffic := w.hotBetween(20*second, 30*second, 0, everyKafkaPartition()...)
				w.runUntil(10*second, traffic)
				stall(w)
				w.runUntil(2*minute, traffic)
				const unstalled = 25 * second // the onset, fire_after and lateness
				u := w.expectFirstUpdateBy(unstalled + 10*second)
				if !u.Partial || u.Rate.High != nil || u.Rate.Low != 30 || u.Evidence.Completeness != 0.75 || !slices.Equal(u.Evidence.WaitingFor, []string{"logs/3"}) {
					w.Errorf("the early update is %s", u.text)
				}
				if len(w.about("hot")) != 1 {
					w.Errorf("while the Kafka partition is stalled: %q", w.story())
				}
				w.runUntil(4*minute, traffic)
				w.expect("firing hot_key hot", "firing no_data stalled", "resolved hot_key hot", "resolved no_data stalled")
				w.expectHot(20*second, 30*second)
				if again := w.about("hot")[1]; again.ID != u.ID || again.Partial || again.Rate.Low != 40 || again.Rate.High == nil {
					w.Errorf("on completion the update is %s", again.text)
				}
				w.expectRejected(nil)
			})
		})
	}
}

func TestKeyWhoseOwnKafkaPartitionLagsByMinutesIsFound(t *testing.T) {
	timeline(t, settings{}, func(w *world) {
		w.after(10*second, func() { w.kafkaPartitions[1].speed = 0 })
		w.after(4*minute, func() { w.kafkaPartitions[1].speed = 50 })
		w.runUntil(6*minute, func() {
			if w.sendCalm(0, everyKafkaPartition()...); w.between(20*second, 30*second) {
				w.sendHot("hot", 0, 1)
			}
		})
		w.expectFirstUpdateBy(4*minute + 5*second)
		w.expect("firing no_data stalled", "firing hot_key hot", "resolved hot_key hot", "resolved no_data stalled")
		w.expectHot(20*second, 30*second)
		w.expectRejected(nil)
	})
}

func TestKafkaPartitionThatLagsFromTheStartDelaysNoHotKey(t *testing.T) {
	timeline(t, settings{}, func(w *world) {
		hot := w.hotBetween(20*second, 30*second, 0, 0, 1, 2)
		w.runUntil(minute, func() {
			hot()
			w.send(3, 0, message{at: time.Now().Add(-2 * minute), key: "old"})
		})
		w.expectFirstUpdateBy(35 * second)
		w.expect("firing hot_key hot")
	})
}

func TestKafkaPartitionStalledPastTheHorizonRaisesOneNoticeAndResolvesNothing(t *testing.T) {
	timeline(t, settings{source: "horizon: 1m"}, func(w *world) {
		traffic := w.hotBetween(5*second, 20*second, 0, everyKafkaPartition()...)
		w.after(30*second, func() { w.kafkaPartitions[3].speed = 0 })
		w.runUntil(5*minute, traffic)
		if got := w.story(); len(got) != 2 || !strings.Contains(w.about("")[0].Details[0], "logs/3") {
			w.Fatalf("while it is stalled: %q", got)
		}
		w.kafkaPartitions[3].speed = unlimited
		w.runUntil(8*minute, traffic)
		w.expect("firing hot_key hot", "firing no_data stalled", "resolved hot_key hot", "resolved no_data stalled")
	})
}

func TestKafkaPartitionThatCannotBeReadRaisesANoticeWithinAMinuteOrSo(t *testing.T) {
	for name, from := range map[string]time.Duration{"from the start": 0, "later": 40 * second} {
		t.Run(name, func(t *testing.T) {
			timeline(t, settings{}, func(w *world) {
				traffic := func() { w.sendCalm(0, everyKafkaPartition()...) }
				w.after(from, func() { w.kafkaPartitions[3].speed = 0 })
				w.runUntil(from+70*second, traffic)
				if len(w.incidents) != 1 || !strings.Contains(w.incidents[0].Details[0], "over 1m0s behind, among them logs/3.") {
					w.Fatalf("while it is stalled: %q", w.story())
				}
				w.kafkaPartitions[3].speed = unlimited
				w.runUntil(4*minute, traffic)
				w.expect("firing no_data stalled", "resolved no_data stalled")
			})
		})
	}
}

// inBatches ships each Kafka partition's logs once a minute, each at its own moment.
func (w *world) inBatches() {
	for to := range kafkaPartitionCount {
		wait := minute - (w.now()+time.Duration(to)*13*second)%minute - tick
		if w.sendCalm(wait, to); w.between(100*second, 130*second) {
			for range 2 {
				w.sendHot("hot", wait, to)
			}
		}
	}
}

func TestMinuteBatchesWorkOnceLatenessSaysSo(t *testing.T) {
	var advice time.Duration
	timeline(t, settings{}, func(w *world) {
		w.runUntil(6*minute, w.inBatches)
		notices := w.about("")
		if advice = w.advice; advice < 30*second || advice > 70*second || len(notices) == 0 || !strings.Contains(notices[0].Details[0], "A lateness of") {
			w.Fatalf("the advice is a lateness of %v, and the story %q", advice, w.story())
		}
	})
	for _, lateness := range []time.Duration{advice, minute, 90 * second} {
		timeline(t, settings{source: "lateness: " + lateness.String()}, func(w *world) {
			w.runUntil(6*minute, w.inBatches)
			w.runUntil(7*minute, silence)
			w.expectFirstUpdateBy(103*second + lateness + minute)
			w.expectOneEpisode(100*second, 130*second)
			w.expectRejected(nil)
		})
	}
}

func TestBatchesThatAllComeAtOnceAreNoSilence(t *testing.T) {
	timeline(t, settings{source: "lateness: 90s"}, func(w *world) {
		w.runUntil(6*minute, func() { w.sendCalm(90*second-w.now()%(90*second)-tick, everyKafkaPartition()...) })
		w.expect()
		w.expectRejected(nil)
	})
}

func TestLogsThatRunBehindTheWallClock(t *testing.T) {
	timeline(t, settings{}, func(w *world) {
		w.runUntil(2*minute, w.hotBetween(10*second, 20*second, 30*second, 0, 1, 2))
		w.runUntil(150*second, silence)
		if u := w.expectFirstUpdateBy(46 * second); u.Partial || u.Evidence.DataAgeSeconds < 30 {
			w.Errorf("the first update is %s", u.text)
		}
		w.expectOneEpisode(10*second, 20*second)
		w.expectRejected(nil)
	})
}

func TestShipperThatPausesAndReachesSomeKafkaPartitionsFirst(t *testing.T) {
	timeline(t, settings{}, func(w *world) {
		w.runUntil(3*minute, func() {
			for to := range kafkaPartitionCount {
				var wait time.Duration
				if resumes := 60*second + time.Duration(to)*tick; w.between(20*second, resumes) {
					wait = resumes - w.now()
				}
				if w.sendCalm(wait, to); w.between(30*second, 40*second) && to == 3 {
					w.sendHot("hot", wait, to)
				}
			}
			if w.now() == 19*second { // it falls due in the pause, and must not close what is before it
				w.send(0, 0, message{at: time.Now().Add(30 * second), key: "ahead"})
			}
		})
		w.expectOneEpisode(30*second, 40*second)
		w.expectRejected(nil)
	})
}

func TestBurstOfOldLogs(t *testing.T) {
	// An hour of thin logs, up to ten minutes ago, with a key that is hot near their end.
	burst := func(w *world) {
		for at := -70 * minute; at < -10*minute; at += second {
			to := int(-at/second) % kafkaPartitionCount
			w.send(to, time.Duration(to)*tick, message{at: time.Now().Add(at), key: "old"})
			for i := 0; i < 40 && -12*minute <= at && at < -12*minute+5*second; i++ {
				w.send(to, time.Duration(to)*tick, message{at: time.Now().Add(at), key: "hot", partition: "p9"})
			}
		}
	}
	t.Run("into a new topic", func(t *testing.T) {
		timeline(t, settings{}, func(w *world) {
			w.runUntil(10*second, silence)
			burst(w)
			w.runUntil(20*second, silence)
			w.expectOneEpisode(10*second-12*minute, 15*second-12*minute)
			w.expectRejected(nil)
		})
	})
	t.Run("among live ones", func(t *testing.T) {
		timeline(t, settings{}, func(w *world) {
			traffic := w.hotBetween(11*second, 20*second, 0, everyKafkaPartition()...)
			w.runUntil(10*second, traffic)
			burst(w)
			w.runUntil(2*minute, traffic)
			w.expectFirstUpdateBy(24 * second)
			w.expect("firing hot_key hot", "firing no_data rejected", "resolved no_data rejected", "resolved hot_key hot")
			w.expectRejected(map[ingest.Reason]uint64{eventtime.Late: 3800})
		})
	})
}

func TestUpdatesOfAKeyThatStaysHotComeOnceAMinute(t *testing.T) {
	timeline(t, settings{}, func(w *world) {
		w.runUntil(5*minute, w.hotBetween(0, time.Hour, 0, everyKafkaPartition()...))
		w.expect("firing hot_key hot")
		if len(w.incidents) != 5 || w.incidents[4].Severity != alert.Page {
			w.Errorf("%d updates in five minutes", len(w.incidents))
		}
	})
}
