package sketch_test

import (
	"fmt"

	"github.com/keyheat/keyheat/sketch"
)

func ExampleTopK() {
	top := sketch.NewTopK(1024)
	for i := range 100_000 {
		top.Add([]byte("likes:post:123"), 1)
		top.Add(fmt.Append(nil, "user:", i), 1)
	}
	fmt.Printf("%+v\n", top.Top(1)[0])
	// Output: {Key:likes:post:123 Low:100000 High:100000}
}

// A sketch that was trimmed may have dropped a key, so merging it widens that
// key's bounds.
func ExampleTopK_Merge() {
	here, there := sketch.NewTopK(16), sketch.NewTopK(16)
	here.Add([]byte("cart:7"), 900)
	there.Add([]byte("cart:7"), 4)
	there.Add([]byte("feed:home"), 50)
	there.Trim(1)

	here.Merge(there)
	fmt.Println(here.Bounds([]byte("cart:7")))
	// Output: 900 904
}

func ExampleMulti() {
	const requests, bytes = 0, 1
	type detail struct{ partition string }

	keys := sketch.NewMulti[detail](1024, 2)
	if d, _ := keys.Add([]byte("catalog:all"), []uint64{requests: 1, bytes: 5_000_000}); d != nil {
		d.partition = "p3"
	}
	for i := range keys.Len() {
		low, _ := keys.Bounds(i, bytes)
		fmt.Printf("%s on %s: %d bytes\n", keys.Key(i), keys.Detail(i).partition, low)
	}
	// Output: catalog:all on p3: 5000000 bytes
}

func ExampleDistinct() {
	var tenants sketch.Distinct
	for _, name := range []string{"a", "b", "a"} {
		tenants.Add([]byte(name))
	}
	fmt.Println(tenants.Estimate())
	// Output: 2
}

func ExampleLatency() {
	var latency sketch.Latency
	latency.Add(2.2, 98)
	latency.Add(90, 2)
	fmt.Println(latency.Quantile(0.5), latency.Quantile(0.99))
	// Output: 2.25 88
}
