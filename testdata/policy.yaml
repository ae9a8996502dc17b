sources:
  - name: social
    capacity: {requests: 400, writes: 100} # of one partition, a second
    keys:
      - {match: "post:*", data: mutable, owner: feed}
      - {match: "likes:*", data: counter, owner: engagement}
detect: {resolve_after: 20s} # the log is short
