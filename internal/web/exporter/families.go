package exporter

import "github.com/prometheus/client_golang/prometheus"

type families struct {
	all []*prometheus.Desc

	build, watched, snapshotAge, dataAge, usualDataAge, openWindows, imprecise                           *prometheus.Desc
	sourceRate, sourceHitRatio, distinctKeys, distinctTenants                                            *prometheus.Desc
	keyRate, keyRateUpper, keyWork, keyError, keyInfo                                                    *prometheus.Desc
	partitions, capacity, meanRate, partitionRate, hitRatio, latency, cpu, strained                      *prometheus.Desc
	incidents, incidentFiring, incidentOpen, incidentRate, incidentStart, incidentReopened, incidentInfo *prometheus.Desc
	groupRate, meanLatency, usualLatency, incidentGroup, affected, changeStart                           *prometheus.Desc
	mitigated, demand, absorbed, offered, applied                                                        *prometheus.Desc

	harmSeconds, harmRatio, harmRate, harmSessions harmFamily
}

// A harmFamily holds the signals that share a unit.
type harmFamily struct{ now, usual *prometheus.Desc }

func newFamilies() families {
	var f families
	family := func(name, help string, labels ...string) *prometheus.Desc {
		desc := prometheus.NewDesc("keyheat_"+name, help, labels, nil)
		f.all = append(f.all, desc)
		return desc
	}
	f.build = family("build_info", "1, with this replica's version.", "version")
	f.watched = family("source_watched", "1 while the source has a snapshot that has not expired, else 0.", "source")
	f.snapshotAge = family("snapshot_age_seconds", "Time since the source's detector last published.", "source")
	f.dataAge = family("data_age_seconds", "Time since the end of the latest judged window.", "source")
	f.usualDataAge = family("data_age_usual_seconds", "How old that may be while all is well, given the lateness and the format of the logs.", "source")
	f.openWindows = family("open_windows", "Windows that wait to be complete.", "source")
	f.imprecise = family("sketch_imprecise", "1 when a key missing from the summaries could be nearly hot.", "source")

	f.sourceRate = family("source_rate", "The whole source's load a second.", "source", "measure")
	f.sourceHitRatio = family("source_hit_ratio", "The share of the source's cache lookups that hit.", "source")
	f.distinctKeys = family("distinct_keys", "Estimated distinct keys in the latest window.", "source")
	f.distinctTenants = family("distinct_tenants", "Estimated distinct tenants in the latest window.", "source")

	f.keyRate = family("key_rate", "Lower bound on a top key's load a second.", "source", "key", "measure")
	f.keyRateUpper = family("key_rate_upper", "Upper bound on a top key's load a second.", "source", "key", "measure")
	f.keyError = family("key_error_rate", "The most load a second that a key missing from the summaries can have.", "source", "measure")
	f.keyWork = family("key_work_rate", "A top key's estimated work, without waiting, in milliseconds a second.", "source", "key")
	f.keyInfo = family("key_info", "1 for each exported key, with its partition and its label percent-encoded.", "source", "key", "partition", "encoded")
	f.groupRate = family("group_rate", "A top family's, tenant's, client's, caller's or operation's estimated load a second.", "source", "of", "name", "measure")

	f.partitions = family("partitions", "Partitions seen, exported or not.", "source")
	f.capacity = family("partition_capacity", "The declared capacity of one partition, a second.", "source", "measure")
	f.meanRate = family("partition_mean_rate", "Mean load a second over all partitions, exported or not.", "source", "measure")
	f.partitionRate = family("partition_rate", "A strained or busy partition's load a second.", "source", "partition", "measure")
	f.hitRatio = family("partition_hit_ratio", "The share of a partition's cache lookups that hit.", "source", "partition")
	f.latency = family("partition_latency_p99_seconds", "A partition's 99th percentile of latency.", "source", "partition")
	f.meanLatency = family("partition_latency_mean_seconds", "A partition's mean latency.", "source", "partition")
	f.usualLatency = family("partition_latency_usual_seconds", "A partition's mean latency while it is unharmed.", "source", "partition")
	f.cpu = family("partition_cpu_ratio", "A partition's CPU use, from 0 to 1.", "source", "partition")
	f.strained = family("partition_strained", "1 when a partition is strained, else 0.", "source", "partition")

	f.incidents = family("incidents", "Firing incidents, exported or not.", "source", "severity")
	f.incidentFiring = family("incident_firing", "1 for each firing incident.", "source", "id", "kind", "key", "partition", "severity")
	f.incidentOpen = family("incident_open", "1 while an incident fires, and 0 for a while after it resolves.", "source", "id")
	f.incidentRate = family("incident_rate", "Lower bound on the load a second of a firing incident's subject.", "source", "id", "key", "measure")
	f.incidentStart = family("incident_start_timestamp_seconds", "When a firing incident began.", "source", "id")
	f.incidentReopened = family("incident_reopened_timestamp_seconds", "When a firing incident last came back, if it has.", "source", "id")
	f.incidentInfo = family("incident_info", "1 for each firing incident, with its key's owner and whether it is muted.", "source", "id", "owner", "muted")
	f.incidentGroup = family("incident_group_info", "1 for each group that a firing incident names.", "source", "id", "of", "name")
	f.affected = family("incident_affected_ratio", "The share of the source's other traffic that a firing incident harms.", "source", "id", "signal")
	f.mitigated = family("incident_mitigated", "1 while a remedy keeps a firing incident's harm away, else 0.", "source", "id")
	f.demand = family("incident_demand_rate", "Requests a second for a firing incident's key, whether or not they reach the store.", "source", "id", "key")
	f.absorbed = family("incident_absorbed_rate", "The part of that demand which a remedy answers or refuses.", "source", "id", "key", "action")
	f.offered = family("incident_offered_info", "1 for each action that the hotlist offers for a firing incident's key, and no client reports.", "source", "id", "action")
	f.applied = family("incident_applied_info", "1 for each offered action that clients report applying to a firing incident's key.", "source", "id", "action")
	harm := func(unit, what string) harmFamily {
		return harmFamily{
			now:   family("incident_harm_"+unit, what+" in a firing incident.", "source", "id", "signal"),
			usual: family("incident_harm_usual_"+unit, what+" before a firing incident.", "source", "id", "signal"),
		}
	}
	f.harmSeconds = harm("seconds", "The latency of other requests")
	f.harmRatio = harm("ratio", "The share of errors, throttles, capacity or CPU")
	f.harmSessions = harmFamily{now: family("incident_harm_sessions", "Sessions that queue for one lock in a firing incident.", "source", "id", "signal")}
	f.harmRate = harm("rate", "Cache misses a second")

	f.changeStart = family("change_timestamp_seconds", "When a recent change began.", "source", "id", "kind", "title")
	return f
}
