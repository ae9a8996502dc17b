package ingest

// keyLayout says which arguments of a Redis command are keys.
type keyLayout uint8

const (
	noKeys      keyLayout = iota
	firstKey              // GET key
	secondKey             // MEMORY USAGE key
	twoKeys               // RENAME key key
	allKeys               // MGET key...
	allButLast            // BLPOP key... timeout
	allButFirst           // BITOP AND key...
	pairs                 // MSET key value...
	triples               // JSON.MSET key path value...
	counted               // ZUNION 2 key key
	countedNext           // BLMPOP timeout 2 key key
	keyCounted            // ZUNIONSTORE key 2 key key
	streams               // XREAD STREAMS key... id...
)

type command struct {
	keys  keyLayout
	write bool
	store bool // it writes its first key, and only reads the others
}

// redisCommand looks up a name in lower case. An unknown command has no keys,
// because its first argument could be a value or a password.
func redisCommand(name []byte) command {
	switch string(name) {
	case "get", "getrange", "substr", "strlen", "getbit", "bitcount", "bitpos", "bitfield_ro", "type", "dump", "digest",
		"ttl", "pttl", "expiretime", "pexpiretime", "sort_ro", "lindex", "llen", "lpos", "lrange",
		"hget", "hmget", "hgetall", "hkeys", "hvals", "hlen", "hexists", "hstrlen", "hscan", "hrandfield",
		"httl", "hpttl", "hexpiretime", "hpexpiretime",
		"scard", "sismember", "smismember", "smembers", "srandmember", "sscan",
		"zcard", "zcount", "zlexcount", "zrange", "zrangebylex", "zrangebyscore", "zrank", "zrevrange", "zrevrangebylex",
		"zrevrangebyscore", "zrevrank", "zscore", "zmscore", "zscan", "zrandmember",
		"geodist", "geohash", "geopos", "geosearch", "georadius_ro", "georadiusbymember_ro",
		"xlen", "xrange", "xrevrange", "xpending", "vsim", "vcard", "vdim", "vemb", "vgetattr",
		"json.get", "json.type", "json.strlen", "json.arrlen", "json.arrindex", "json.objkeys", "json.objlen",
		"bf.exists", "bf.mexists", "cf.exists", "cf.mexists", "cf.count", "cms.query", "topk.query", "topk.list",
		"ts.get", "ts.range", "ts.revrange":
		return command{keys: firstKey}
	case "set", "setnx", "setex", "psetex", "getset", "getdel", "getex", "append", "setrange", "setbit", "bitfield",
		"incr", "incrby", "incrbyfloat", "decr", "decrby", "delex", "delifeq",
		"expire", "pexpire", "expireat", "pexpireat", "persist", "move", "restore", "restore-asking", "sort",
		"lpush", "rpush", "lpushx", "rpushx", "lpop", "rpop", "linsert", "lrem", "lset", "ltrim",
		"hset", "hsetnx", "hmset", "hdel", "hincrby", "hincrbyfloat", "hgetdel", "hgetex", "hsetex",
		"hexpire", "hpexpire", "hexpireat", "hpexpireat", "hpersist", "sadd", "srem", "spop",
		"zadd", "zincrby", "zrem", "zremrangebylex", "zremrangebyrank", "zremrangebyscore", "zpopmin", "zpopmax",
		"geoadd", "georadius", "georadiusbymember", "pfadd", "vadd", "vrem", "vsetattr",
		"xadd", "xack", "xdel", "xtrim", "xclaim", "xautoclaim", "xsetid", "xackdel", "xdelex",
		"json.set", "json.del", "json.forget", "json.merge", "json.clear", "json.toggle", "json.numincrby",
		"json.strappend", "json.arrappend", "json.arrinsert", "json.arrpop", "json.arrtrim",
		"bf.add", "bf.madd", "bf.insert", "cf.add", "cf.addnx", "cf.del", "cms.incrby", "topk.add", "topk.incrby",
		"ts.add", "ts.incrby", "ts.decrby", "ts.del":
		return command{keys: firstKey, write: true}
	case "mget", "exists", "touch", "watch", "sdiff", "sinter", "sunion", "pfcount":
		return command{keys: allKeys}
	case "del", "unlink":
		return command{keys: allKeys, write: true}
	case "sdiffstore", "sinterstore", "sunionstore", "pfmerge":
		return command{keys: allKeys, write: true, store: true}
	case "lcs":
		return command{keys: twoKeys}
	case "rename", "renamenx", "copy", "smove", "lmove", "blmove", "rpoplpush", "brpoplpush":
		return command{keys: twoKeys, write: true}
	case "zrangestore", "geosearchstore":
		return command{keys: twoKeys, write: true, store: true}
	case "memory", "object", "xinfo":
		return command{keys: secondKey}
	case "xgroup":
		return command{keys: secondKey, write: true}
	case "json.mget":
		return command{keys: allButLast}
	case "blpop", "brpop", "bzpopmin", "bzpopmax":
		return command{keys: allButLast, write: true}
	case "bitop":
		return command{keys: allButFirst, write: true, store: true}
	case "mset", "msetnx":
		return command{keys: pairs, write: true}
	case "json.mset", "ts.madd":
		return command{keys: triples, write: true}
	case "sintercard", "zintercard", "zdiff", "zinter", "zunion":
		return command{keys: counted}
	case "lmpop", "zmpop":
		return command{keys: counted, write: true}
	case "blmpop", "bzmpop":
		return command{keys: countedNext, write: true}
	case "zdiffstore", "zinterstore", "zunionstore":
		return command{keys: keyCounted, write: true, store: true}
	case "xread":
		return command{keys: streams}
	case "xreadgroup":
		return command{keys: streams, write: true}
	}
	return command{}
}
