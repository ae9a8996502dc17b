package harm

import (
	"slices"
	"time"

	"github.com/keyheat/keyheat/alert"
	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/measure"
	"github.com/keyheat/keyheat/internal/detect/baseline"
	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/summary"
	"github.com/keyheat/keyheat/internal/summary/reading"
)

// addBurn gives a sign the harm that requests are seen to suffer. It reports whether there is enough to record.
func (w *watch) addBurn(sign *Sign) bool {
	if !w.anyTroubled(sign.Place) {
		return false
	}
	all := w.lately(sign.Place, &sign.Usual, nil)
	if w.large(&all) < LongShare/2 {
		return false
	}
	others := all
	// Throttles are looked at first and apart, so that a restart does not hide a bot.
	span := w.Span(w.extent(all.shares, w.large(&all)))
	sign.Alone = w.quotas(sign, span)
	switch sufferer, ordinary := w.sufferer(sign, span, sign.Alone); {
	case ordinary:
		sign.Ordinary = sufferer
	case sufferer.ID != 0:
		sign.Alone = slices.Insert(sign.Alone, 0, sufferer)
	}
	if sign.Alone != nil {
		w.Span(w.largeFrom(), w.End) // which gives those rows their subjects
		others = w.lately(sign.Place, &sign.Usual, sign.Alone)
		alone := &Sign{Place: sign.Place, Partition: sign.Partition, Usual: sign.Usual, Alone: sign.Alone}
		// A quota that turns a bot away is no news.
		if w.judgeBurn(alone, &all, nil); alone.Signal != alert.SignalThrottles && alone.Level > Faint {
			sign.AloneSign = alone
		}
	}
	earlier := w.was.Seconds[sign.Place]
	earlier = earlier[:indexFrom(earlier, secondOf(w.largeFrom()))]
	w.next.Seconds[sign.Place] = slices.Concat(earlier, others.shares)
	w.judgeBurn(sign, &others, earlier)
	if sign.Alone != nil && sign.Large < LongShare/2 { // the record tells of their harm, and of why it is not enough
		w.judgeBurn(sign, &all, nil)
		sign.Checks = nil
		sign.Level, sign.Burn, sign.Large = Faint, Faint, w.large(&others)
		sign.Checks.Test(decision.OthersHurt, max(sign.Large, 0), LongShare)
	}
	return true
}

// MayGrowLong reports harm that may page if it goes on, and that has not yet had the time to.
func (s *Sign) MayGrowLong() bool {
	lasted := time.Duration(s.Until - s.Began)
	return s.Large >= LongShare/2 && (s.Burn == Holding || lasted >= LargeWindow) && lasted < LongWindow-LargeWindow
}

// IsLarge reports harm that is enough for a page without being long.
func (s *Sign) IsLarge() bool { return s.Large >= largeShare || s.Strain != "" }

func (w *watch) anyTroubled(place reading.Place) bool {
	var rows int
	for _, s := range w.Since(w.largeFrom()) {
		rows += s.Troubled[place]
	}
	return rows >= baseline.LeastRecords || (place == reading.Origin && w.fillsVisible())
}

func (w *watch) large(l *lately) float64 { return l.sum() / float64(w.secondsOf(LargeWindow)) }

// felt is large, for a user's request. Only a Redis probe is less than one of those.
func (w *watch) felt(l *lately) (mean float64) {
	if !w.Source.Collected() || w.Source.Store != policy.Redis {
		return w.large(l)
	}
	for _, s := range l.shares {
		mean += min(callsPerRequest*float64(s.Share), secondCap) / float64(w.secondsOf(LargeWindow))
	}
	return mean
}

func indexFrom(shares []share, second int64) int {
	i, _ := slices.BinarySearchFunc(shares, second, func(s share, second int64) int { return int(s.Second - second) })
	return i
}

func (w *watch) longFrom() int64 {
	return secondOf(w.End-1) + 1 - max(w.secondsOf(LongWindow), 2*w.secondsOf(0))
}

// judgeBurn is the rule of two windows: much harm briefly, or a little for long and still going on.
func (w *watch) judgeBurn(sign *Sign, now *lately, earlier []share) {
	shares := slices.Concat(earlier[indexFrom(earlier, w.longFrom()):], now.shares)
	var long, longRecords, largeRecords float64
	for _, s := range shares {
		long, longRecords = long+float64(s.Share), longRecords+float64(s.Records)
		if s.Second*nanos >= w.largeFrom() {
			largeRecords += float64(s.Records)
		}
	}
	long /= float64(secondOf(w.End-1) + 1 - w.longFrom())
	large, enough := w.large(now), float64(w.Limits.MinRecords)
	sign.Large, sign.Checks, sign.Level = large, nil, Faint
	sign.Began, sign.Until = w.extent(shares, large)

	checks := &sign.Checks
	felt := w.felt(now)
	isLarge := checks.Test(decision.LargeHarm, felt, largeShare) && largeRecords >= enough
	isLong := !isLarge && checks.Test(decision.LongHarm, long, LongShare) && checks.Test(decision.StillGoing, large, LongShare)
	if !isLong {
		longRecords = largeRecords
	}
	lasted, fireAfter := reading.Seconds(sign.Until-sign.Began), w.Limits.FireAfter.Seconds()
	switch {
	case (felt >= largeShare || isLong) && checks.Test(decision.EnoughRecords, longRecords, enough) && (lasted >= fireAfter || checks.Test(decision.Lasting, lasted, min(fireAfter, LongWindow.Seconds()))):
		sign.Level = Opening
	case felt >= largeShare/2 && largeRecords >= enough/2, min(large, long) >= LongShare/2 && longRecords >= baseline.LeastRecords:
		sign.Level = Holding
	}
	sign.Requests, sign.Hurt = now.all, now.beyondUsual(now.fitted(&sign.Usual), now.mostlyDelayed(&sign.Usual))
	sign.Burn, sign.Signal = sign.Level, now.signal(&sign.Usual)
	if now.beyondUsual(&sign.Usual, true) < now.all*large/2 && sign.Place == reading.Origin && w.fillsVisible() {
		sign.Signal = alert.SignalMisses
	}
	sign.Share = w.shareHurt(sign, now.mostlyDelayed(&sign.Usual))
}

// extent finds when the harm began and was last seen. A stray bad second from earlier is no part of it.
func (w *watch) extent(shares []share, large float64) (began, until int64) {
	line := max(large, LongShare) / 2
	last := len(shares) - 1
	for last >= 0 && float64(shares[last].Share) < line {
		last--
	}
	if last < 0 {
		return w.Start, w.Start
	}
	var sum, best float64
	for _, s := range slices.Backward(shares[:last+1]) {
		sum += float64(s.Share)
		if lead := sum - line*float64(shares[last].Second+1-s.Second); lead >= best {
			best, began = lead, s.Second*nanos
		}
	}
	lastWindow := summary.WindowStart((shares[last].Second+1)*nanos-1, w.Limits.Window)
	return began, min(lastWindow+int64(w.Limits.Window), w.End)
}

// shareHurt is the plain share of a place's requests that were hurt during a sign's harm.
func (w *watch) shareHurt(sign *Sign, withDelayed bool) float64 {
	var during outcomes
	for _, s := range w.Since(max(sign.Began, w.largeFrom())) {
		for _, one := range s.In(sign.Place) {
			if one.JudgedIn(sign.Place) && sign.Began <= one.At && one.At < sign.Until {
				during.add(one, one.Weight)
			}
		}
	}
	if !withDelayed {
		during.delayed = 0
	}
	return measure.Share(during.hurt()+during.delayed, during.all)
}

// keepSeconds carries over the places whose harm has paused, until it is too old to count.
func (w *watch) keepSeconds() {
	for place, shares := range w.was.Seconds {
		if w.next.Seconds[place] == nil {
			w.next.Seconds[place] = shares
		}
	}
	for place, shares := range w.next.Seconds {
		shares = shares[indexFrom(shares, w.longFrom()):]
		paused := len(shares) > 0 && shares[len(shares)-1].Second*nanos < w.largeFrom()
		if w.next.Seconds[place] = shares; len(shares) == 0 || (paused && len(w.was.Seconds) > 2*MaxSigns) {
			delete(w.next.Seconds, place)
		}
	}
}
