apiVersion: v2
name: keyheat
description: Finds the key that hurts a store, and says what will fix it
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0" # for the disruption budget's unhealthyPodEvictionPolicy
