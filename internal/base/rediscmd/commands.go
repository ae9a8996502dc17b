// Package rediscmd knows which arguments of a Redis or Valkey command are keys, and which of those it writes.
package rediscmd

import (
	"slices"
	"strings"
)

// keyLayout says which arguments of a Redis command are keys.
type keyLayout uint8

const (
	noKeys       keyLayout = iota
	firstKey               // GET key
	secondKey              // MEMORY USAGE key
	twoKeys                // RENAME key key
	allKeys                // MGET key...
	allButLast             // BLPOP key... timeout
	allButFirst            // BITOP AND key...
	pairs                  // MSET key value...
	triples                // JSON.MSET key path value...
	counted                // ZUNION 2 key key
	countedNext            // BLMPOP timeout 2 key key
	keyCounted             // ZUNIONSTORE key 2 key key
	countedPairs           // MSETEX 2 key value key value
	twoReversed            // COPY source destination
	keyAndStore            // SORT key ... [STORE key]
	streams                // XREAD STREAMS key... id...
)

// A Command is what is known of one.
type Command struct {
	keys  keyLayout
	write bool
	store bool // it writes only the first of its keys
}

// Known reports a command that has keys.
func (c Command) Known() bool { return c.keys != noKeys }

// Writes reports a command that writes some key, whatever its arguments.
func (c Command) Writes() bool { return c.write && c.keys != keyAndStore }

// RunsScript takes a name in lower case.
func RunsScript(name string) bool {
	return strings.HasPrefix(name, "eval") || strings.HasPrefix(name, "fcall")
}

// Exists reports a name in lower case that has keys, or that has none and can hold a server up.
func Exists(name string) bool {
	keyless := []string{"keys", "scan", "randomkey", "flushall", "flushdb", "swapdb", "save", "bgsave", "debug", "exec", "publish", "spublish"}
	return LookupWithScripts([]byte(name)).Known() || slices.Contains(keyless, name)
}

// ReturnsWhole reports a call whose reply is all that its keys hold. The name is in lower case.
func ReturnsWhole(name string, arguments [][]byte) bool {
	spans := func(from, to string) bool {
		return len(arguments) > 2 && string(arguments[1]) == from && string(arguments[2]) == to
	}
	switch name {
	case "get", "mget", "getex", "getdel", "getset", "dump", "hgetall", "hkeys", "hvals", "smembers", "sunion":
		return true
	case "lrange", "zrange", "zrevrange", "getrange":
		return spans("0", "-1")
	case "xrange":
		return spans("-", "+") && len(arguments) == 3
	case "json.get":
		return len(arguments) == 1
	}
	return false
}

// LookupWithScripts is Lookup for where a script stands for its calls. It then has the keys that it declares.
func LookupWithScripts(name []byte) Command {
	switch string(name) {
	case "eval", "evalsha", "fcall":
		return Command{keys: countedNext, write: true}
	case "eval_ro", "evalsha_ro", "fcall_ro":
		return Command{keys: countedNext}
	}
	return Lookup(name)
}

// Lookup looks up a name in lower case. An unknown command has no keys,
// because its first argument could be a value or a password.
func Lookup(name []byte) Command {
	switch string(name) {
	case "get", "getrange", "substr", "strlen", "getbit", "bitcount", "bitpos", "bitfield_ro", "type", "dump", "digest",
		"ttl", "pttl", "expiretime", "pexpiretime", "sort_ro", "lindex", "llen", "lpos", "lrange",
		"hget", "hmget", "hgetall", "hkeys", "hvals", "hlen", "hexists", "hstrlen", "hscan", "hrandfield",
		"httl", "hpttl", "hexpiretime", "hpexpiretime",
		"scard", "sismember", "smismember", "smembers", "srandmember", "sscan",
		"zcard", "zcount", "zlexcount", "zrange", "zrangebylex", "zrangebyscore", "zrank", "zrevrange", "zrevrangebylex",
		"zrevrangebyscore", "zrevrank", "zscore", "zmscore", "zscan", "zrandmember",
		"geodist", "geohash", "geopos", "geosearch", "georadius_ro", "georadiusbymember_ro",
		"xlen", "xrange", "xrevrange", "xpending", "vsim", "vcard", "vdim", "vemb", "vgetattr", "vinfo", "vismember", "vlinks", "vrandmember", "vrange",
		"arget", "armget", "argetrange", "arcount", "argrep", "arinfo", "arlastitems", "arlen", "arnext", "arop", "arscan",
		"json.get", "json.type", "json.strlen", "json.arrlen", "json.arrindex", "json.objkeys", "json.objlen",
		"bf.exists", "bf.mexists", "cf.exists", "cf.mexists", "cf.count", "cms.query", "topk.query", "topk.list",
		"ts.get", "ts.range", "ts.revrange":
		return Command{keys: firstKey}
	case "set", "setnx", "setex", "psetex", "getset", "getdel", "getex", "append", "setrange", "setbit", "bitfield",
		"incr", "incrby", "incrbyfloat", "decr", "decrby", "delex", "delifeq",
		"expire", "pexpire", "expireat", "pexpireat", "persist", "move", "restore", "restore-asking", "increx",
		"lpush", "rpush", "lpushx", "rpushx", "lpop", "rpop", "linsert", "lrem", "lset", "ltrim",
		"hset", "hsetnx", "hmset", "hdel", "hincrby", "hincrbyfloat", "hgetdel", "hgetex", "hsetex",
		"hexpire", "hpexpire", "hexpireat", "hpexpireat", "hpersist", "sadd", "srem", "spop",
		"zadd", "zincrby", "zrem", "zremrangebylex", "zremrangebyrank", "zremrangebyscore", "zpopmin", "zpopmax",
		"arset", "armset", "ardel", "ardelrange", "arinsert", "arring", "arseek",
		"geoadd", "pfadd", "vadd", "vrem", "vsetattr",
		"xadd", "xack", "xdel", "xtrim", "xclaim", "xautoclaim", "xsetid", "xackdel", "xdelex", "xnack", "xcfgset", "xidmprecord",
		"json.set", "json.del", "json.forget", "json.merge", "json.clear", "json.toggle", "json.numincrby",
		"json.strappend", "json.arrappend", "json.arrinsert", "json.arrpop", "json.arrtrim",
		"bf.add", "bf.madd", "bf.insert", "cf.add", "cf.addnx", "cf.del", "cms.incrby", "topk.add", "topk.incrby",
		"ts.add", "ts.incrby", "ts.decrby", "ts.del":
		return Command{keys: firstKey, write: true}
	case "mget", "exists", "touch", "watch", "sdiff", "sinter", "sunion", "pfcount":
		return Command{keys: allKeys}
	case "del", "unlink":
		return Command{keys: allKeys, write: true}
	case "sdiffstore", "sinterstore", "sunionstore", "pfmerge":
		return Command{keys: allKeys, write: true, store: true}
	case "lcs":
		return Command{keys: twoKeys}
	case "sort", "georadius", "georadiusbymember":
		return Command{keys: keyAndStore, write: true, store: true}
	case "copy":
		return Command{keys: twoReversed, write: true, store: true}
	case "msetex":
		return Command{keys: countedPairs, write: true}
	case "rename", "renamenx", "smove", "lmove", "blmove", "rpoplpush", "brpoplpush":
		return Command{keys: twoKeys, write: true}
	case "zrangestore", "geosearchstore":
		return Command{keys: twoKeys, write: true, store: true}
	case "memory", "object", "xinfo":
		return Command{keys: secondKey}
	case "xgroup":
		return Command{keys: secondKey, write: true}
	case "json.mget":
		return Command{keys: allButLast}
	case "blpop", "brpop", "bzpopmin", "bzpopmax":
		return Command{keys: allButLast, write: true}
	case "bitop":
		return Command{keys: allButFirst, write: true, store: true}
	case "mset", "msetnx":
		return Command{keys: pairs, write: true}
	case "json.mset", "ts.madd":
		return Command{keys: triples, write: true}
	case "sintercard", "zintercard", "zdiff", "zinter", "zunion":
		return Command{keys: counted}
	case "lmpop", "zmpop":
		return Command{keys: counted, write: true}
	case "blmpop", "bzmpop":
		return Command{keys: countedNext, write: true}
	case "zdiffstore", "zinterstore", "zunionstore":
		return Command{keys: keyCounted, write: true, store: true}
	case "xread":
		return Command{keys: streams}
	case "xreadgroup":
		return Command{keys: streams, write: true}
	}
	return Command{}
}
