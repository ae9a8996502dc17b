# Prints the log of docs/verdicts.md: 5 minutes of a store with 4 nodes, each of which serves one request at a time.
function serve(at, key, node, work, failed) {
    if (free[node] < at) free[node] = at
    free[node] += work
    printf "{\"ts\":\"2026-05-04T03:%02d:%06.3fZ\",\"key\":\"%s\",\"partition\":\"p%d\",\"latency_ms\":%d,\"failed\":%s}\n",
        at / 60000, at % 60000 / 1000, key, node, free[node] - at, failed ? "true" : "false"
}
function during(from, to) { return at >= from * 1000 && at < to * 1000 }
BEGIN {
    for (at = 0; at < 300000; at += 5) {
        n++
        if (during(180, 210) && at % 500 == 0) serve(at, "leaderboard", 1, 300)
        key = n % 20 == 1 ? "config" : "item:" n % 1000
        serve(at, key, n % 4, 2, n % 4 == 2 && during(60, 64))
    }
}
