package redis

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/keyheat/keyheat/alert"
)

const (
	maxSizesAsked, maxSizesKnown = 64, 2000
	sizesKnownFor                = time.Minute
	maxDatabasesSearched         = 16
)

// lengthCommands count a value's items in constant time.
var lengthCommands = map[string]string{"hash": "hlen", "list": "llen", "set": "scard", "zset": "zcard", "stream": "xlen", "vectorset": "vcard"}

// A keyID is a key in its database.
type keyID struct {
	db   int
	name string
}

func (k keyID) compare(other keyID) int {
	return cmp.Or(k.db-other.db, strings.Compare(k.name, other.name))
}

// databases lists those that have keys, or else the one given.
func (i info) databases(otherwise int) (found []int) {
	for field, text := range i {
		number, isDatabase := strings.CutPrefix(field, "db")
		if db, err := strconv.Atoi(number); isDatabase && err == nil && strings.HasPrefix(text, "keys=") && !strings.HasPrefix(text, "keys=0,") {
			found = append(found, db)
		}
	}
	if len(found) == 0 {
		return []int{otherwise}
	}
	slices.Sort(found)
	return found[:min(len(found), maxDatabasesSearched)]
}

// keySizes know what some keys hold. That tells which database a key is in, and which key makes a command slow.
// They ask in whichever pipeline comes next.
type keySizes struct {
	means
	selects, types, lengths means

	home      int   // the database that the URL names
	databases []int // that have keys
	known     map[keyID]*keySize
	wanted    []keyID
}

type keySize struct {
	value             alert.Value
	sized             bool
	askedAt           time.Time
	describe, counted bool // its type and items are wanted; and the items have been asked for
}

func (k *keySizes) of(id keyID) (bytes float64, known bool) {
	if size := k.known[id]; size != nil {
		return size.value.Bytes, size.sized
	}
	return 0, false
}

func (k *keySizes) want(id keyID) {
	size := k.known[id]
	if id.name != "" && len(k.wanted) < maxSizesAsked && (size == nil || time.Since(size.askedAt) > sizesKnownFor) && !slices.Contains(k.wanted, id) {
		k.wanted = append(k.wanted, id)
	}
}

// wantEverywhere is for a key whose database the server does not give.
func (k *keySizes) wantEverywhere(name string) {
	if len(k.wanted)+len(k.databases) <= maxSizesAsked {
		for _, db := range k.databases {
			k.want(keyID{db, name})
		}
	}
}

// wantNames asks for what tells the database of some keys, and the large one among a command's several.
func (k *keySizes) wantNames(entries []logEntry, tracked []string) {
	const mostSources = 16
	for _, entry := range entries {
		if sources := entry.sources(); (len(sources) > 1 || len(k.databases) > 1) && len(sources) <= mostSources {
			for _, name := range sources {
				k.wantEverywhere(name)
			}
		}
	}
	if len(k.databases) > 1 {
		for _, name := range tracked {
			k.wantEverywhere(name)
		}
	}
}

// locate finds the database where a key is largest.
func (k *keySizes) locate(name string) keyID {
	if len(k.databases) == 1 {
		return keyID{k.databases[0], name}
	}
	found := keyID{k.home, name}
	largest, _ := k.of(found)
	for _, db := range k.databases {
		if size, _ := k.of(keyID{db, name}); size > largest {
			found.db, largest = db, size
		}
	}
	return found
}

// value is nil until it is known, and for a key that does not exist.
func (k *keySizes) value(id keyID) *alert.Value {
	if size := k.entry(id); !size.describe {
		size.describe, size.askedAt = true, time.Time{}
	}
	k.want(id)
	if value := k.known[id].value; value != (alert.Value{}) {
		return &value
	}
	return nil
}

func (k *keySizes) entry(id keyID) *keySize {
	if k.known[id] == nil {
		if len(k.known) >= maxSizesKnown {
			maps.DeleteFunc(k.known, func(_ keyID, size *keySize) bool { return !size.describe || time.Since(size.askedAt) > sizesKnownFor })
		}
		if k.known == nil || len(k.known) >= maxSizesKnown {
			k.known = map[keyID]*keySize{}
		}
		k.known[id] = &keySize{}
	}
	return k.known[id]
}

// ask leaves the connection in database 0, where it finds it. Call the result once the pipeline has run.
func (k *keySizes) ask(pipe *pipeline) (learn func()) {
	wanted := slices.SortedFunc(slices.Values(k.wanted), keyID.compare)
	k.wanted = nil
	var (
		lessons  []func()
		db       int
		selected *command
	)
	for _, id := range wanted {
		if id.db != db && !k.selects.offered() {
			break
		}
		if id.db != db {
			db, selected = id.db, pipe.add("select", id.db)
		}
		in, lesson := selected, k.askOne(pipe, id)
		lessons = append(lessons, func() {
			if in == nil || k.selects.took(in) {
				lesson()
			}
		})
	}
	if db != 0 {
		pipe.add("select", 0)
	}
	return func() {
		for _, lesson := range lessons {
			lesson()
		}
	}
}

// askOne takes two turns to describe a key, since its type says how to count its items.
func (k *keySizes) askOne(pipe *pipeline, id keyID) (learn func()) {
	size := k.entry(id)
	if length := lengthCommands[size.value.Type]; length != "" && !size.counted {
		size.counted = true
		counted := k.lengths.ask(pipe, length, id.name)
		return func() {
			if k.lengths.took(counted) {
				size.value.Items = uint64(number(counted.reply))
			}
		}
	}
	size.askedAt = time.Now()
	var typed *command
	sized := k.means.ask(pipe, "memory", "usage", id.name)
	if size.describe {
		typed = k.types.ask(pipe, "type", id.name)
	}
	return func() {
		if k.took(sized) {
			size.value.Bytes, size.sized = number(sized.reply), true
		}
		if !k.types.took(typed) {
			return
		}
		size.value.Type, size.counted = typeName(typed.text()), false
		if lengthCommands[size.value.Type] == "" {
			size.value.Items = 0
		} else {
			k.wanted = append(k.wanted, id)
		}
	}
}

// typeName is "" for a key that does not exist, and for an answer that is too long to be a type.
func typeName(reply string) string {
	const longest = 16
	if reply == "none" || len(reply) > longest {
		return ""
	}
	return reply
}

// heaviest returns the one key that is most of some keys' size, or else all of them.
func (k *keySizes) heaviest(keys []string) []string {
	const most = 0.75
	var all float64
	sizes := make([]float64, len(keys))
	for i, key := range keys {
		size, known := k.of(k.locate(key))
		if !known {
			return keys
		}
		sizes[i], all = size, all+size
	}
	for i := range keys {
		if sizes[i] > most*all {
			return keys[i : i+1]
		}
	}
	return keys
}
