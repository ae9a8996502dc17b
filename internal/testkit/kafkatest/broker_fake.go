//go:build !integration

package kafkatest

// RealKafka reports whether Broker starts Apache Kafka.
const RealKafka = false

type node struct{}

func (k *Kafka) create() { k.createInMemory() }
