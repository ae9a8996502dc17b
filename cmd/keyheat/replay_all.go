package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/keyheat/keyheat/internal/command/replay"
	"github.com/keyheat/keyheat/internal/kafka/admin"
	"github.com/keyheat/keyheat/internal/kafka/playback"
	"github.com/keyheat/keyheat/internal/policy"
)

// maxHeldOutput is in compressed bytes.
const maxHeldOutput = 64 << 20

// all replays the policy's sources in turn, so that it needs the memory of only one, and then prints them in order of time.
func (r *replaying) all() error {
	if r.input.describeLog() || r.metrics != "" {
		return usagef("the format flags and --metrics are for one source: name it with --source")
	}
	if info, err := os.Stat(r.changes); err == nil && !info.Mode().IsRegular() {
		return usagef("--changes is read once for each source, so it must be a regular file")
	}
	timeline := replay.NewTimeline[replayLine](maxHeldOutput)
	var failures []error
	for _, source := range r.policy.Sources {
		othersMayWork, err := r.addTo(timeline, source)
		if errors.As(err, new(usageError)) {
			return err
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("source %s: %w", source.Name, err))
		}
		if !othersMayWork {
			break
		}
	}
	err := errors.Join(append(failures, timeline.Each(r.print))...)
	switch {
	case r.total.records > 0:
		fmt.Fprintf(r.cmd.ErrOrStderr(), "In all, %v.\n", r.total)
	case err == nil:
		err = errors.New("no source has a usable record in that time")
	}
	return err
}

// addTo replays one of several sources. It is no failure that it has no records.
func (r *replaying) addTo(timeline *replay.Timeline[replayLine], source *policy.Source) (othersMayWork bool, err error) {
	recorded := &recording{job: replay.Job{Policy: r.policy, Source: source}}
	defer recorded.close()
	if err = r.open(r.cmd, recorded, nil); err != nil {
		r.read.Losses = append(r.read.Losses, labelOf(source.Name)+err.Error())
		return errors.Is(err, admin.ErrNoTopic) || errors.Is(err, admin.ErrNotAllowed), err
	}
	timeline.NextSource()
	err = r.play(recorded, source.Name, timeline.Add)
	if errors.Is(err, playback.ErrEmpty) {
		fmt.Fprintln(labelled(r.cmd.ErrOrStderr(), source.Name), err)
		return true, nil
	}
	return r.cmd.Context().Err() == nil && !errors.Is(err, replay.ErrTimelineFull), err
}
