package summary_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/summary"
)

// shareOut folds 12,000 records in 3 windows, in runs that the folders take in turn and at the same time.
func shareOut(folders []*summary.Folder) {
	var all sync.WaitGroup
	for member, f := range folders {
		all.Go(func() {
			for i := range 12_000 {
				if i/2500%len(folders) != member {
					continue
				}
				f.Add(&ingest.Record{
					Key: fmt.Append(nil, "user:", i*i%97), Partition: fmt.Append(nil, "p", i*i%97%5), Count: 1, Bytes: uint64(i),
					UnixNano: noon + int64(i)*int64(time.Second)/4000, Write: i%3 == 0,
				})
				f.Reject(ingest.Malformed, uint64(i%2))
				f.NoteFormat("json", 1)
			}
		})
	}
	all.Wait()
}

func TestATeamFlushesWhatOneFolderWould(t *testing.T) {
	const redacted = `keys: [{match: "user:*", redact: true}]`
	alone, leader := newFolder(t, redacted), newFolder(t, redacted)
	byName := func(a, b summary.Key) int { return strings.Compare(a.Name, b.Name) }
	for _, size := range []int{4, 2, 1, 3} {
		shareOut(alone.Team(1))
		shareOut(leader.Team(size))
		want, wantTally := alone.Flush()
		got, tally := leader.Flush()
		if len(got.Parts) != 3 || got.Format != "json" || tally.Accepted != 12_000 || !reflect.DeepEqual(tally, wantTally) {
			t.Fatalf("a team of %d has %d parts of %q and the tally %+v, want 3 and %+v", size, len(got.Parts), got.Format, tally, wantTally)
		}
		for i := range want.Parts {
			ours, theirs := merged(t, got.Parts[i:i+1]), merged(t, want.Parts[i:i+1])
			if !slices.Equal(slices.SortedFunc(slices.Values(ours.Keys()), byName), slices.SortedFunc(slices.Values(theirs.Keys()), byName)) {
				t.Errorf("a team of %d has other keys in window %d", size, i)
			}
			var sampled float64
			for _, row := range ours.Sample(summary.SampleRows) {
				sampled += row.Weight
			}
			if ours.Total().Load != theirs.Total().Load || sampled != 4000 {
				t.Errorf("a team of %d has the load %v in window %d, and a sample of %v", size, ours.Total().Load, i, sampled)
			}
		}
	}
}

func TestATeamLearnsOneBeatFromAllItsRecords(t *testing.T) {
	leader := newFolder(t, "")
	for beat, member := range leader.Team(3) {
		member.Add(&ingest.Record{Key: []byte("k"), Count: 1000, UnixNano: noon + int64(beat)*int64(10*time.Second)})
	}
	sent, _ := leader.Flush()
	if requests := merged(t, sent.Parts).Total().Load[measure.Requests]; sent.Span != 10*time.Second || requests != 3000 {
		t.Errorf("%d requests were spread over spans of %v", requests, sent.Span)
	}
}

func TestHelpersWithLargeWindowsCrowdATeamUntilItsFlush(t *testing.T) {
	leader := newFolder(t, "")
	if shareOut(leader.Team(8)); leader.Crowded() {
		t.Error("it is crowded by small windows")
	}
	for _, member := range leader.Team(8) {
		for i := range summary.MaxPartitions {
			member.Add(&ingest.Record{Key: []byte("k"), Partition: fmt.Append(nil, "p", i), Count: 1, UnixNano: noon})
		}
	}
	if !leader.Crowded() {
		t.Error("it has room beside 7 windows of 20,000 partitions")
	}
	if leader.Flush(); leader.Crowded() {
		t.Error("it is still crowded after a flush")
	}
}
