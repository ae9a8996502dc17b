package detect_test

import (
	"cmp"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/keyheat/keyheat/ingest"
	"github.com/keyheat/keyheat/internal/base/series"
	"github.com/keyheat/keyheat/internal/testkit/judgetest"
)

// A flow is a Poisson stream of like requests. Times are seconds into the timeline.
type flow struct {
	from, to    float64 // to is the timeline's end if 0
	every       float64 // if set, the span repeats with this period
	rate, rises float64 // logged requests a second at from, and how many more at to
	wave        func(at float64) float64

	// key may end in *, for one of many: skewed if keys is 0, else evenly among that many.
	key   string
	keys  int
	slugs bool // they differ by a word, and not by a number

	op string
	ms float64 // added to the latency

	partition, tenant, version string // as for all traffic if empty
	write, uncached            bool
	miss                       float64
	bytes, count               uint64
	// If beat is set, each of its keys is logged once a beat, with the count of rate. spanned says so in span_ms.
	beat    int
	spanned bool
}

// An effect alters the requests of a span, on one partition or on all.
type effect struct {
	from, to  float64
	partition string
	odds      float64 // that it touches a request; 1 if 0
	alter     func(*ingest.Record, *rand.Rand)
}

func throttled(r *ingest.Record, _ *rand.Rand) { r.Throttled = true }

func failed(r *ingest.Record, _ *rand.Rand) { r.Failed = true }

func missed(r *ingest.Record, _ *rand.Rand) {
	if r.Cache == ingest.CacheHit {
		r.Cache = ingest.CacheMiss
	}
}

func slowed(factor float64) func(*ingest.Record, *rand.Rand) {
	return func(r *ingest.Record, _ *rand.Rand) { r.LatencyMS *= factor }
}

func upgraded(r *ingest.Record, _ *rand.Rand) { r.Version = []byte("v2") }

// A gauge is one series of the metrics feed, for every partition. Each sample
// is the average of the interval before it.
type gauge struct {
	kind         series.Kind
	every        int
	calm, strain float64
	from, to     float64
	partition    string // the strained one, or all if empty
}

func (g gauge) value(partition string, at float64) float64 {
	if g.partition != "" && g.partition != partition {
		return g.calm
	}
	overlap := max(min(at, g.to)-max(at-float64(g.every), g.from), 0)
	return g.calm + (g.strain-g.calm)*overlap/float64(g.every)
}

// A store turns flows into the records that it would log.
type store struct {
	*timeline
	rng    *rand.Rand
	record ingest.Record
}

// second logs the requests of one second.
func (s *store) second(now float64, log func(*ingest.Record)) {
	for _, f := range s.flows {
		from, to := f.from, cmp.Or(f.to, float64(s.seconds))
		if f.every > 0 && now > from {
			shift := f.every * math.Floor((now-from)/f.every)
			from, to = from+shift, to+shift
		}
		if f.beat > 0 {
			s.logSums(f, now, from, to, log)
			continue
		}
		rate := f.rate + f.rises*(now-from)/(to-from)
		if f.wave != nil {
			rate *= f.wave(now)
		}
		for at := max(now, from); rate > 0; {
			if at += s.rng.ExpFloat64() / rate; at >= min(now+1, to) {
				break
			}
			log(s.request(&f, at))
		}
	}
}

func (s *store) logSums(f flow, now, from, to float64, log func(*ingest.Record)) {
	if int(now)%f.beat != 0 || now <= from || now > to {
		return
	}
	prefix, keys := strings.TrimSuffix(f.key, "*"), f.keys
	f.count = uint64(f.rate) * uint64(f.beat) / uint64(max(keys, 1))
	for i := range max(keys, 1) {
		if keys > 0 {
			f.key = prefix + strconv.Itoa(i)
		}
		r := s.request(&f, now)
		if f.spanned {
			r.SpanMS = float64(1000 * f.beat)
		}
		log(r)
	}
}

func (s *store) request(f *flow, at float64) *ingest.Record {
	r := &s.record
	*r = ingest.Record{
		Key: s.key(r.Key[:0], f), Partition: r.Partition[:0], Tenant: r.Tenant[:0], Client: []byte("web"), Version: []byte(cmp.Or(f.version, "v1")),
		UnixNano: instant(at).UnixNano(), Count: max(f.count, 1), Bytes: cmp.Or(f.bytes, 500), LatencyMS: f.ms + 1 + 2*s.rng.Float64(), Write: f.write, Op: []byte(f.op),
		Has: ingest.FieldTime | ingest.FieldOp | ingest.FieldBytes | ingest.FieldLatency | ingest.FieldThrottled,
	}
	if r.Partition = append(r.Partition, f.partition...); f.partition == "" {
		r.Partition = strconv.AppendUint(append(r.Partition, 'p'), uint64(crc32.ChecksumIEEE(r.Key))%uint64(s.partitions), 10)
	}
	if r.Tenant = append(r.Tenant, f.tenant...); f.tenant == "" {
		r.Tenant = strconv.AppendInt(append(r.Tenant, 't'), s.rng.Int64N(12), 10)
	}
	if !f.write && !f.uncached {
		if r.Cache = ingest.CacheHit; s.rng.Float64() < f.miss {
			r.Cache = ingest.CacheMiss
		}
	}
	for _, e := range s.effects {
		during := e.from <= at && (at < e.to || e.to == 0)
		if during && (e.partition == "" || e.partition == string(r.Partition)) && s.rng.Float64() < cmp.Or(e.odds, 1) {
			e.alter(r, s.rng)
		}
	}
	if s.unplaced {
		r.Partition = r.Partition[:0]
	}
	return r
}

func (s *store) key(into []byte, f *flow) []byte {
	prefix, many := strings.CutSuffix(f.key, "*")
	switch into = append(into, prefix...); {
	case !many:
		return into
	case f.slugs:
		return append(into, judgetest.Slug(s.rng.IntN(f.keys))...)
	case f.keys > 0:
		return strconv.AppendInt(into, int64(s.rng.IntN(f.keys)), 10)
	}
	// Zipf with exponent 1 over 20,000 keys: the first takes 7% of the requests.
	return strconv.AppendInt(into, int64(math.Pow(20_000, s.rng.Float64())), 10)
}

func missedUnder(prefix string) func(*ingest.Record, *rand.Rand) { return under(prefix, missed) }

func under(prefix string, alter func(*ingest.Record, *rand.Rand)) func(*ingest.Record, *rand.Rand) {
	return func(r *ingest.Record, rng *rand.Rand) {
		if strings.HasPrefix(string(r.Key), prefix) {
			alter(r, rng)
		}
	}
}
