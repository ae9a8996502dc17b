//go:build !race

package simulation

const defaultSeeds, underRace = 300, false
