package nethttp_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/nethttp"
)

func Example() {
	// No keyheat answers here, and requests are served all the same.
	keyheat := httptest.NewServer(http.NotFoundHandler())
	defer keyheat.Close()

	c, err := client.New(client.Config{URL: keyheat.URL, Source: "api"})
	if err != nil {
		panic(err)
	}
	defer c.Close()

	api := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	byTenant := func(r *http.Request) string { return "tenant:" + r.Header.Get("X-Tenant") }
	handler := nethttp.Handler(c, api, byTenant)

	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/feed", nil))
	fmt.Println(response.Code, response.Body)
	// Output: 200 hello
}

func ExampleTransport() {
	c, err := client.New(client.Config{URL: "http://127.0.0.1:9477", Source: "catalog"})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	catalog := &http.Client{Transport: nethttp.Transport(c, nil, nil)}
	response, err := catalog.Get("http://127.0.0.1:8080/products/1") // reported as /products/1
	if err != nil {
		log.Print(err)
		return
	}
	defer response.Body.Close()
	fmt.Println(response.Status)
}
