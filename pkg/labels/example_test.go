package labels_test

import (
	"fmt"
	"log"

	"github.com/dsfarm/dsfarm/pkg/labels"
)

func selector(text string) labels.Selector {
	s, err := labels.ParseSelector(text)
	if err != nil {
		log.Fatal(err)
	}
	return s
}

func Example() {
	node, err := labels.ParseSet([]byte("role: db\nrack: 07\n"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(node)
	fmt.Println(selector("rack<10").Matches(node))
	fmt.Println(selector("role=web").Explain(node))
	// Output:
	// rack=07,role=db
	// true
	// needs role=web, but role is db
}

func ExampleOverlap() {
	fmt.Println(labels.Overlap(selector("az in (a,b)"), selector("az!=a,memory_gb>64")))
	// Output: az=b,memory_gb=65 true
}

func ExampleIndex() {
	index := labels.NewIndex[string]()
	index.Put("web02", labels.Set{"role": "web"})
	index.Put("web01", labels.Set{"role": "web"})
	index.Put("db01", labels.Set{"role": "db"})
	fmt.Println(index.Select(selector("role=web")))
	// Output: [web01 web02]
}
