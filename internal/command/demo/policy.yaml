# The simulated shop. Its waits are shorter than the defaults, to keep the demo moving.
kafka:
  brokers: ["${BROKER}"]
sources:
  - name: shop
    access: {topics: [shop.access], format: json}
    metrics: {topics: [shop.partitions]}
    capacity: {requests: 1000, writes: 300} # of one partition, a second
    keys:
      - {match: "product:*", data: mutable, owner: catalog}
      - {match: "likes:*", data: counter, owner: social}
      - {match: "balance:*", data: transactional, owner: payments}
  - name: ranks # declares no capacity
    access: {topics: [ranks.access], format: json}
    window: 500ms # so that it judges sooner
    detect: {baseline_after: 15s} # long enough not to learn from harm that has yet to page
    keys:
      - {match: leaderboard, data: mutable, owner: loyalty}
  - name: catalog # fed by the client library
    capacity: {requests: 1000}
    keys:
      - {match: "item:*", data: mutable, apply: [local_cache]}
changes: {topics: [changes]}
detect: {resolve_after: 6s, reopen_within: 0s, baseline_after: 3s}
