package reading

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/keyheat/keyheat/internal/base/decision"
	"github.com/keyheat/keyheat/internal/base/family"
	"github.com/keyheat/keyheat/internal/base/phrase"
	"github.com/keyheat/keyheat/internal/base/slots"
	"github.com/keyheat/keyheat/internal/summary"
)

// A Field is one way to group requests. Among equals, an earlier one is the better name for a culprit.
type Field int

// The fields.
const (
	Key     Field = iota
	Command       // of the work for which a collector knows no key
	Tenant
	Version // a client with its version
	Client
	Caller
	Family       // the route, or the key with * for its ids
	LearntFamily // and for the other parts that have been seen to vary
	Tag
	LongPrefix
	ShortPrefix
	Slot // of the keys that a collector knows only by their slot
	Op
	TenantOnFamily
	ClientOnFamily
	CallerOnFamily
	OpOnFamily
	fieldCount
)

// fieldNames are those of the incident, in which several fields may share one. A pair has that of its first half.
var fieldNames = [fieldCount]string{
	"key", "command", "tenant", "version", "client", "caller", "family", "family", "prefix", "prefix", "prefix", "slot", "op",
	"tenant", "client", "caller", "op",
}

var pairedWithFamily = [...]Field{Tenant, Client, Caller, Op}

func (f Field) String() string { return fieldNames[f] }

// IsSender reports a field that says who asks.
func (f Field) IsSender() bool { return Tenant <= f && f <= Caller }

// IsPair reports a field that joins another to a family.
func (f Field) IsPair() bool { return f >= TenantOnFamily }

// An ID is the hash of a subject's field and name, and 0 for none. Baselines are stored under it.
type ID uint64

// Everyone stands for all requests, among the subjects' baselines.
const Everyone ID = 1

// IDOf must go on giving the ids that checkpoints hold. Their XOR would cancel for
// a key named "key", and be the same for a key named "tenant" and a tenant named "key".
func IDOf(f Field, name string) ID {
	if slices.Contains(fieldNames[:f+1], name) {
		return ID(xxh3.HashStringSeed(name, fieldHashes[f]))
	}
	return ID(xxh3.HashString(name) ^ fieldHashes[f])
}

var fieldHashes = func() (hashes [fieldCount]uint64) {
	for f, name := range fieldNames {
		hashes[f] = xxh3.HashString(name)
	}
	return hashes
}()

// A Subject is a key, or a group of requests.
type Subject struct {
	Field   Field
	ID      ID
	Example *Row
}

// KeySubject is for a key that a summary lists, whether or not it has rows.
func KeySubject(key *summary.Key) Subject {
	return Subject{Key, IDOf(Key, key.Name), &Row{Row: summary.Row{Key: key.Name, Partition: key.Partition}}}
}

// Has reports that a request is one of the subject's.
func (s Subject) Has(one *Row) bool {
	if Family <= s.Field && s.Field <= ShortPrefix { // one name can be either kind of family, or any kind of prefix
		return slices.Contains(one.Subjects[Family:ShortPrefix+1], s.ID)
	}
	return one.Subjects[s.Field] == s.ID
}

// Halves returns the two subjects of a pair, or else the subject alone.
func (s Subject) Halves() []Subject {
	if !s.Field.IsPair() {
		return []Subject{s}
	}
	return []Subject{s.Example.Subject(pairedWithFamily[s.Field-TenantOnFamily]), s.Example.WidestFamily()}
}

// Name is spelt as in an incident.
func (s Subject) Name() string {
	name, _ := s.Spelt()
	return name
}

// Spelt also gives the exact bytes of a name that is not UTF-8, in base64.
func (s Subject) Spelt() (name, exact string) {
	return phrase.SpellKey(strings.Clone(s.Example.name(s.Field)))
}

// Named returns the subject as the record of decisions has it.
func (s Subject) Named() decision.Name {
	if halves := s.Halves(); len(halves) > 1 {
		return decision.Name{Field: halves[0].Field.String() + " and family", Name: halves[0].Name() + " on " + halves[1].Name()}
	}
	return decision.Name{Field: s.Field.String(), Name: s.Name()}
}

// Names are the subjects that stand for one cause, the chief one first. There are none if nobody is to blame.
type Names []Subject

// Has reports that a request is any of theirs.
func (n Names) Has(one *Row) bool {
	return slices.ContainsFunc(n, func(s Subject) bool { return s.Has(one) })
}

// IsKey reports that the chief one is a key.
func (n Names) IsKey() bool { return len(n) > 0 && n[0].Field == Key }

// A Ref names a subject or a place for as long as an incident follows it.
type Ref string

// KeyRef has a longer hash than an ID, since clients apply remedies by it.
func KeyRef(key string) Ref {
	hash := xxh3.HashString128(key).Bytes()
	return Ref("key:" + hex.EncodeToString(hash[:]))
}

const groupRef = "group:"

// Ref returns the subject's.
func (s Subject) Ref() Ref {
	if s.Field == Key && s.ID != 0 {
		return KeyRef(s.Example.Key)
	}
	return Ref(fmt.Sprintf("%s%016x", groupRef, uint64(s.ID)))
}

// Group returns the id of the group that is named, or 0.
func (r Ref) Group() ID {
	digits, isGroup := strings.CutPrefix(string(r), groupRef)
	if id, err := strconv.ParseUint(digits, 16, 64); isGroup && err == nil {
		return ID(id)
	}
	return 0
}

// Subject returns the row's in one field, or the zero Subject if it has none.
func (one *Row) Subject(f Field) Subject {
	if one.Subjects[f] == 0 {
		return Subject{}
	}
	return Subject{f, one.Subjects[f], one}
}

// FamilyOrKey returns the id of the row's widest family, or else of its key. It does not need the row's other subjects.
func (one *Row) FamilyOrKey() ID {
	for _, f := range [...]Field{LearntFamily, Family, Key} {
		if name := one.name(f); name != "" {
			return IDOf(f, name)
		}
	}
	return 0
}

// FamilyOf returns the widest family of a key, or the zero Subject.
func (r *Reading) FamilyOf(key string) Subject { return r.RowOf(key).WidestFamily() }

// RowOf returns one of a key's rows in this window, or makes one up that has only the key.
func (r *Reading) RowOf(key string) *Row {
	for one := range r.Now().Rows(WholeSource) {
		if one.Key == key {
			return one
		}
	}
	one := &Row{Row: summary.Row{Key: key}, shape: string(family.Namer{Patterns: r.Source.Families}.Append(nil, []byte(key)))}
	if one.family = one.shape; !slices.Contains(r.Source.Families, one.shape) {
		one.family = r.Families.walk(one.shape, nil)
	}
	one.identify()
	return one
}

// WidestFamily is the learnt one, if that differs.
func (one *Row) WidestFamily() Subject {
	if one.Subjects[LearntFamily] != 0 {
		return one.Subject(LearntFamily)
	}
	return one.Subject(Family)
}

func (one *Row) identify() {
	ids := &one.Subjects
	clear(ids[:])
	for f := range TenantOnFamily {
		if name := one.name(f); name != "" {
			if id := IDOf(f, name); !slices.Contains(ids[:f], id) {
				ids[f] = id
			}
		}
	}
	const odd = 0x9e3779b97f4a7c15 // so that a pair's id is neither half's
	widest := cmp.Or(ids[LearntFamily], ids[Family])
	for i, f := range pairedWithFamily {
		if widest != 0 && ids[f] != 0 {
			ids[TenantOnFamily+Field(i)] = ids[f]*odd + widest
		}
	}
}

func (one *Row) name(f Field) string {
	switch namesKey := !one.Is(summary.Rest); {
	case f == Key && namesKey:
		return one.Key
	case f == Family && namesKey:
		return one.asFamily(one.shape)
	case f == LearntFamily && namesKey:
		return one.asFamily(one.family)
	case Tag <= f && f <= ShortPrefix && one.Command() != "":
	case f == Tag:
		return string(slots.Tag(unsafe.Slice(unsafe.StringData(one.Key), len(one.Key))))
	case f == ShortPrefix:
		short, _ := prefixes(one.Key)
		return short
	case f == LongPrefix:
		_, long := prefixes(one.Key)
		return long
	case f == Command:
		return one.Command()
	case f == Slot && !namesKey && one.Slot > 0:
		return strconv.Itoa(int(one.Slot) - 1)
	case f == Tenant:
		return one.Tenant
	case f == Client:
		return one.Client
	case f == Caller:
		return one.Caller
	case f == Op:
		return one.Op
	case f == Version && one.Version != "":
		return strings.TrimPrefix(one.Client+" "+one.Version, " ")
	}
	return ""
}

const (
	maxPrefixBytes = 128
	separators     = ":/#|?"
)

// asFamily is empty for a key with no varying part, and for one with nothing else.
func (one *Row) asFamily(pattern string) string {
	if pattern == one.Key || strings.Trim(pattern, "*-_."+separators) == "" {
		return ""
	}
	return pattern
}

// prefixes cuts a key after its first and its last separator. A query is never cut into.
func prefixes(key string) (short, long string) {
	for i := 1; i < min(len(key), maxPrefixBytes); i++ {
		if strings.IndexByte(separators, key[i]) < 0 {
			continue
		}
		long = key[:i+1]
		if short == "" {
			short = long
		}
		if key[i] == '?' {
			break
		}
	}
	return short, long
}
