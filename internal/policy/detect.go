package policy

import "time"

// Detect holds the thresholds of every verdict. docs/policy-keys.md says what each does.
type Detect struct {
	Window       time.Duration `yaml:"window"`
	HotAt        float64       `yaml:"hot_at"`
	FireAfter    time.Duration `yaml:"fire_after"`
	ResolveAfter time.Duration `yaml:"resolve_after"`
	ReopenWithin time.Duration `yaml:"reopen_within"`
	UpdateEvery  time.Duration `yaml:"update_every"`
	PartialAfter time.Duration `yaml:"partial_after"`
	NoDataAfter  time.Duration `yaml:"no_data_after"`

	MinRecords    uint64        `yaml:"min_records"`
	BaselineAfter time.Duration `yaml:"baseline_after"`
	BaselineSpan  time.Duration `yaml:"baseline_span"`

	ThrottleShare      float64       `yaml:"throttle_share"`
	ThrottleRate       float64       `yaml:"throttle_rate"`
	SpreadThrottleRate float64       `yaml:"spread_throttle_rate"`
	LatencyFactor      float64       `yaml:"latency_factor"`
	LatencyFloor       time.Duration `yaml:"latency_floor"`
	StandOut           float64       `yaml:"stand_out"`
	BlameShare         float64       `yaml:"blame_share"`
	SurgeFactor        float64       `yaml:"surge_factor"`
	LockQueue          float64       `yaml:"lock_queue"`

	MissRate       float64 `yaml:"miss_rate"`
	StampedeShare  float64 `yaml:"stampede_share"`
	StampedeFactor float64 `yaml:"stampede_factor"`
	MassExpiryRise float64 `yaml:"mass_expiry_rise"`
	MassExpiryKeys int     `yaml:"mass_expiry_keys"`

	PopularFactor float64 `yaml:"popular_factor"`
	PopularShare  float64 `yaml:"popular_share"`
	PopularRate   float64 `yaml:"popular_rate"`

	ChangeLookback time.Duration `yaml:"change_lookback"`
	ChangeSkew     time.Duration `yaml:"change_skew"`
	VersionLead    float64       `yaml:"version_lead"`
	SplitHeadroom  float64       `yaml:"split_headroom"`
}

func defaultDetect() Detect {
	return Detect{
		Window: time.Second, HotAt: 0.8, FireAfter: 3 * time.Second, ResolveAfter: time.Minute, ReopenWithin: 15 * time.Minute,
		UpdateEvery: time.Minute, PartialAfter: 8 * time.Second, NoDataAfter: time.Minute,
		MinRecords: 20, BaselineAfter: 30 * time.Second, BaselineSpan: time.Hour,
		ThrottleShare: 0.01, ThrottleRate: 10, SpreadThrottleRate: 100, LatencyFactor: 3, LatencyFloor: time.Millisecond,
		StandOut: 2, BlameShare: 0.5, SurgeFactor: 3, LockQueue: 5,
		MissRate: 50, StampedeShare: 0.25, StampedeFactor: 2, MassExpiryRise: 0.25, MassExpiryKeys: 10,
		PopularFactor: 10, PopularShare: 0.1, PopularRate: 100,
		ChangeLookback: 15 * time.Minute, ChangeSkew: 5 * time.Second, VersionLead: 0.3, SplitHeadroom: 0.7,
	}
}

func (d *Detect) validate(c *checker) {
	duration := func(name string, value, least, most time.Duration) {
		c.require(least <= value && value <= most, "detect."+name, "must be from %v to %v", least, most)
	}
	const day = 24 * time.Hour
	duration("window", d.Window, minWindow, maxWindow)
	duration("fire_after", d.FireAfter, 0, time.Hour)
	duration("resolve_after", d.ResolveAfter, 0, day)
	duration("reopen_within", d.ReopenWithin, 0, day)
	duration("update_every", d.UpdateEvery, time.Second, day)
	duration("partial_after", d.PartialAfter, time.Second, time.Hour)
	duration("no_data_after", d.NoDataAfter, time.Second, 7*day)
	duration("baseline_after", d.BaselineAfter, time.Second, time.Hour)
	duration("baseline_span", d.BaselineSpan, time.Second, day)
	duration("latency_floor", d.LatencyFloor, 0, time.Minute)
	duration("change_lookback", d.ChangeLookback, 0, day)
	duration("change_skew", d.ChangeSkew, 0, time.Hour)

	share := func(name string, value float64) {
		c.require(0 < value && value <= 1, "detect."+name, "must be above 0 and at most 1")
	}
	share("throttle_share", d.ThrottleShare)
	share("blame_share", d.BlameShare)
	share("stampede_share", d.StampedeShare)
	share("mass_expiry_rise", d.MassExpiryRise)
	share("popular_share", d.PopularShare)
	share("version_lead", d.VersionLead)
	share("split_headroom", d.SplitHeadroom)
	c.require(0 < d.HotAt && d.HotAt <= 5, "detect.hot_at", "must be a fraction of capacity, such as 0.8")

	atLeastOne := func(name string, value float64) { c.require(value >= 1, "detect."+name, "must be 1 or more") }
	atLeastOne("min_records", float64(d.MinRecords))
	atLeastOne("throttle_rate", d.ThrottleRate)
	atLeastOne("spread_throttle_rate", d.SpreadThrottleRate)
	atLeastOne("surge_factor", d.SurgeFactor)
	atLeastOne("lock_queue", d.LockQueue)
	atLeastOne("mass_expiry_keys", float64(d.MassExpiryKeys))
	atLeastOne("latency_factor", d.LatencyFactor)
	atLeastOne("stand_out", d.StandOut)
	atLeastOne("miss_rate", d.MissRate)
	atLeastOne("stampede_factor", d.StampedeFactor)
	atLeastOne("popular_factor", d.PopularFactor)
	atLeastOne("popular_rate", d.PopularRate)
}
