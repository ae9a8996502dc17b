//go:build race

package simulation

const defaultSeeds, underRace = 10, true
