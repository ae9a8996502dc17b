package goredis

import (
	"encoding"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/keyheat/keyheat/internal/base/rediscmd"
)

const (
	// wordSize fits every argument that says where keys are, such as a count or STOREDIST.
	wordSize = 12
	// maxPooledArguments keeps one huge command from pinning its memory in the pool.
	maxPooledArguments = 4096
)

// An access is one command's use of one key.
type access struct {
	key     string
	op      string // its command's name
	write   bool
	command int // its command's place in the pipeline
	place   int // among its command's arguments, after the name
	sent    int // bytes of the arguments between this key and the next
}

// A keyFinder lists the keys of commands, in memory that it uses again.
type keyFinder struct {
	accesses []access
	text     []byte
	words    [][]byte
	watch    stopwatch // for their round trip
}

var keyFinders = sync.Pool{New: func() any { return new(keyFinder) }}

// findKeys returns a finder that holds the commands' accesses, in order, until its release.
func findKeys(cmds ...redis.Cmder) *keyFinder {
	f := keyFinders.Get().(*keyFinder)
	for i, cmd := range cmds {
		f.add(i, cmd)
	}
	return f
}

func (f *keyFinder) release() {
	if max(cap(f.accesses), cap(f.words)) > maxPooledArguments {
		return
	}
	clear(f.accesses)
	f.accesses = f.accesses[:0]
	keyFinders.Put(f)
}

func (f *keyFinder) add(command int, cmd redis.Cmder) {
	name := cmd.Name()
	f.text = append(f.text[:0], name...)
	layout := rediscmd.LookupWithScripts(f.text)
	if !layout.Known() {
		return
	}
	arguments := cmd.Args()[1:]
	keys, written := layout.Keys(f.spell(arguments))
	for i, word := range keys {
		place := f.placeOf(word)
		end := len(arguments)
		if i+1 < len(keys) {
			end = max(place+1, f.placeOf(keys[i+1]))
		}
		f.accesses = append(f.accesses, access{
			key:     keyText(arguments[place]),
			op:      name,
			write:   i < written,
			command: command,
			place:   place,
			sent:    sizeOf(arguments[place+1 : end]),
		})
	}
}

// spell gives each argument a cell of text, so that no value is copied and placeOf can tell which one a word was.
// A long argument is left empty.
func (f *keyFinder) spell(arguments []any) [][]byte {
	f.text = slices.Grow(f.text[:0], len(arguments)*wordSize)
	f.words = f.words[:0]
	for i, argument := range arguments {
		cell := f.text[i*wordSize : i*wordSize]
		f.words = append(f.words, appendWord(cell, argument))
	}
	return f.words
}

func (f *keyFinder) placeOf(word []byte) int {
	return (cap(f.text) - cap(word)) / wordSize
}

func appendWord(cell []byte, argument any) []byte {
	switch argument := argument.(type) {
	case string:
		if len(argument) <= wordSize {
			return append(cell, argument...)
		}
	case []byte:
		if len(argument) <= wordSize {
			return append(cell, argument...)
		}
	case int:
		return appendCount(cell, argument)
	case int32:
		return appendCount(cell, argument)
	case int64:
		return appendCount(cell, argument)
	case uint:
		return appendCount(cell, argument)
	case uint32:
		return appendCount(cell, argument)
	case uint64:
		return appendCount(cell, argument)
	}
	return cell
}

func appendCount[N int | int32 | int64 | uint | uint32 | uint64](cell []byte, count N) []byte {
	const moreThanAnyCommandHas = 1 << 30
	if count < 0 || count > moreThanAnyCommandHas {
		return cell
	}
	return strconv.AppendInt(cell, int64(count), 10)
}

// keyText is the key as go-redis sends it, or empty for a type that makes no sense as a key.
func keyText(argument any) string {
	switch key := argument.(type) {
	case string:
		return key
	case []byte:
		return string(key)
	case *string:
		if key != nil {
			return *key
		}
	case int, int8, int16, int32, int64, uint, uint8, uint16, uint32, uint64:
		return fmt.Sprint(key)
	case encoding.BinaryMarshaler:
		text, _ := key.MarshalBinary() // go-redis fails the command with this error
		return string(text)
	}
	return ""
}

// sizeOf counts only text, whose size is known without encoding it.
func sizeOf(values []any) (bytes int) {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			bytes += len(value)
		case []byte:
			bytes += len(value)
		}
	}
	return bytes
}

// blocks reports a command whose time is mostly spent waiting for other clients.
func blocks(cmd redis.Cmder) bool { return blocksAs(cmd.Name(), cmd) }

// blocksAs spares a second call of Name, which folds the case each time.
func blocksAs(name string, cmd redis.Cmder) bool {
	switch name {
	case "blpop", "brpop", "brpoplpush", "blmove", "blmpop", "bzpopmin", "bzpopmax", "bzmpop", "wait", "waitaof":
		return true
	case "xread", "xreadgroup":
		return slices.ContainsFunc(cmd.Args(), isBlockOption)
	}
	return false
}

func isBlockOption(argument any) bool {
	word, _ := argument.(string)
	return strings.EqualFold(word, "block")
}

// leavesMultiOpen reports a pipeline whose transaction goes on after it.
func leavesMultiOpen(cmds []redis.Cmder) bool {
	for _, cmd := range slices.Backward(cmds) {
		switch cmd.Name() {
		case "multi":
			return true
		case "exec", "discard", "reset":
			return false
		}
	}
	return false
}
