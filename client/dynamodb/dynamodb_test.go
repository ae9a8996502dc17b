package dynamodb_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/keyheat/keyheat/client"
	"github.com/keyheat/keyheat/client/dynamodb"
	"github.com/keyheat/keyheat/client/internal/core"
	"github.com/keyheat/keyheat/client/internal/keyheattest"
)

type answer struct {
	status int
	body   string
}

func ok(body string) answer { return answer{http.StatusOK, body} }

func fault(status int, code, more string) answer {
	return answer{status, `{"__type":"com.amazonaws.dynamodb.v20120810#` + code + `"` + more + `}`}
}

func consumed(units float64) answer {
	return ok(fmt.Sprintf(`{"ConsumedCapacity":{"TableName":"orders","CapacityUnits":%g}}`, units))
}

// A standIn is a DynamoDB that gives its answers in turn, and the last for ever.
type standIn struct {
	url string

	mu      sync.Mutex
	answers []answer
	asked   []string // each request's ReturnConsumedCapacity
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var input struct{ ReturnConsumedCapacity string }
	_ = json.NewDecoder(r.Body).Decode(&input)
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.answers[min(len(s.asked), len(s.answers)-1)]
	s.asked = append(s.asked, input.ReturnConsumedCapacity)
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	w.WriteHeader(next.status)
	_, _ = io.WriteString(w, next.body)
}

func (s *standIn) requests() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf("%q", s.asked)
}

type fixture struct {
	*standIn
	keyheat  *keyheattest.Server
	client   *client.Client
	db       *sdk.Client
	problems chan error
}

func newFixture(t *testing.T, answers ...answer) *fixture {
	f := &fixture{standIn: &standIn{answers: answers}, keyheat: keyheattest.New(t), problems: make(chan error, 16)}
	server := httptest.NewServer(f.standIn)
	t.Cleanup(server.Close)
	f.url = server.URL
	f.client = f.keyheat.NewClient(func(cfg *client.Config) { cfg.OnError = func(err error) { f.problems <- err } })
	f.db = newDB(f.url, dynamodb.Instrument(f.client, partitionKeys))
	return f
}

func (f *fixture) get(ctx context.Context, key attributes) error {
	_, err := f.db.GetItem(ctx, &sdk.GetItemInput{TableName: orders, Key: key})
	return err
}

func TestEachCallOnOneItemIsReportedUnderItsPartitionKey(t *testing.T) {
	f, ctx := newFixture(t, consumed(1.5)), t.Context()
	arn := aws.String("arn:aws:dynamodb:us-east-1:000000000000:table/orders")
	must(f.db.GetItem(ctx, &sdk.GetItemInput{TableName: orders, Key: order("get", "1")}))
	must(f.db.GetItem(ctx, &sdk.GetItemInput{TableName: arn, Key: order("get", "2")}))
	must(f.db.PutItem(ctx, &sdk.PutItemInput{TableName: orders, Item: order("put", "1")}))
	must(f.db.UpdateItem(ctx, &sdk.UpdateItemInput{TableName: orders, Key: order("update", "1")}))
	must(f.db.DeleteItem(ctx, &sdk.DeleteItemInput{TableName: orders, Key: order("delete", "1")}))
	must(f.db.Scan(ctx, &sdk.ScanInput{TableName: orders}))
	wantReported(t, f.keyheat, "orders/get: 2, 3 units", "orders/put write: 1, 1.5 units",
		"orders/update write: 1, 1.5 units", "orders/delete write: 1, 1.5 units", "rest: 1, 1.5 units")
	if got := fmt.Sprint(f.keyheat.Records().LoadByOp()); got != "map[DeleteItem:1 GetItem:2 PutItem:1 Scan:1 UpdateItem:1]" {
		t.Errorf("the operations are %s", got)
	}
	for _, r := range f.keyheat.Records() {
		if r.LatencyMS == 0 {
			t.Errorf("no latency in %+v", r)
		}
	}
}

func TestANumberHasOneSpellingAndBytesAreKept(t *testing.T) {
	f := newFixture(t, ok("{}"))
	for _, number := range []string{"1500", "1500.00", "15e2", "+01500", "-0.50", "0", "1e999999999"} {
		must(0, f.get(t.Context(), attributes{"customer": &types.AttributeValueMemberN{Value: number}}))
	}
	must(0, f.get(t.Context(), attributes{"customer": &types.AttributeValueMemberB{Value: []byte{0xff, 0}}}))
	wantReported(t, f.keyheat, "orders/1500: 4, 0 units", "orders/-0.5: 1, 0 units", "orders/0: 1, 0 units",
		"orders/1e999999999: 1, 0 units", "orders/\xff\x00: 1, 0 units")
}

func TestAQueryIsReportedUnderThePartitionKeyOfItsCondition(t *testing.T) {
	f := newFixture(t, consumed(2))
	query := func(index *string, condition string) {
		must(f.db.Query(t.Context(), &sdk.QueryInput{
			TableName: orders, IndexName: index, KeyConditionExpression: &condition,
			ExpressionAttributeNames:  map[string]string{"#0": "customer", "#s": "state"},
			ExpressionAttributeValues: attributes{":0": text("881"), ":sort": text("wrong")},
		}))
	}
	for _, condition := range []string{
		"customer = :0", "(#0 = :0) AND (begins_with (id, :sort))", "id = :sort and customer=:0", "id >= :sort AND :0 = #0",
	} {
		query(nil, condition)
	}
	query(aws.String("by-state"), "#s = :0 AND customer = :sort")
	must(f.db.Query(t.Context(), &sdk.QueryInput{TableName: orders, KeyConditions: map[string]types.Condition{
		"customer": {ComparisonOperator: types.ComparisonOperatorEq, AttributeValueList: []types.AttributeValue{text("881")}},
	}}))
	wantReported(t, f.keyheat, "orders/881: 5, 10 units", "orders/by-state/881: 1, 2 units")
}

func TestOtherTablesIndexesAndCallsArePassedOver(t *testing.T) {
	f, ctx := newFixture(t, ok("{}")), t.Context()
	must(f.db.GetItem(ctx, &sdk.GetItemInput{TableName: aws.String("carts"), Key: order("1", "1")}))
	must(f.db.Scan(ctx, &sdk.ScanInput{TableName: orders, IndexName: aws.String("other")}))
	must(f.db.ListTables(ctx, nil))
	if _, err := f.db.GetItem(ctx, nil); err == nil {
		t.Error("a call with no input passed")
	}
	wantReported(t, f.keyheat)
	if got := f.requests(); got != `["" "" ""]` {
		t.Errorf("asked for the capacity %s", got)
	}
}

func TestOneSDKClientCanReportToTwoSources(t *testing.T) {
	f := newFixture(t, ok(`{"ConsumedCapacity":[{"TableName":"orders","CapacityUnits":1},{"TableName":"carts","CapacityUnits":3}]}`))
	carts := keyheattest.New(t)
	db := newDB(f.url, dynamodb.Instrument(f.client, partitionKeys), dynamodb.Instrument(carts.NewClient(), map[string]string{"carts": "id"}))
	keys := types.KeysAndAttributes{Keys: []attributes{order("881", "7")}}
	out := must(db.BatchGetItem(t.Context(), &sdk.BatchGetItemInput{RequestItems: map[string]types.KeysAndAttributes{"orders": keys, "carts": keys}}))
	if out.ConsumedCapacity != nil {
		t.Errorf("the caller got %+v", out.ConsumedCapacity)
	}
	wantReported(t, f.keyheat, "orders/881: 1, 1 units")
	wantReported(t, carts, "carts/7: 1, 3 units")
}

func TestAMisnamedPartitionKeyIsCountedAndToldOnce(t *testing.T) {
	f := newFixture(t, consumed(1))
	for range 2 {
		must(0, f.get(t.Context(), attributes{"user": text("secret")}))
	}
	wantReported(t, f.keyheat, "rest: 2, 2 units")
	problem := (<-f.problems).Error()
	must(0, f.client.Close())
	if !strings.Contains(problem, `"customer"`) || strings.Contains(problem, "secret") || len(f.problems) > 0 {
		t.Errorf("got %q and %d more", problem, len(f.problems))
	}
}

func TestTheCallerSeesOnlyTheCapacityThatItAskedFor(t *testing.T) {
	for asked, want := range map[types.ReturnConsumedCapacity]string{
		"": "none", "NONE": "none", "TOTAL": "5 units, 0 indexes", "INDEXES": "5 units, 1 indexes",
	} {
		f := newFixture(t, ok(`{"ConsumedCapacity":{"TableName":"orders","CapacityUnits":5,
			"Table":{"CapacityUnits":2},"GlobalSecondaryIndexes":{"by-state":{"CapacityUnits":3}}}}`))
		input := &sdk.PutItemInput{TableName: orders, Item: order("1", "1"), ReturnConsumedCapacity: asked}
		got := "none"
		if c := must(f.db.PutItem(t.Context(), input)).ConsumedCapacity; c != nil {
			got = fmt.Sprintf("%g units, %d indexes", *c.CapacityUnits, len(c.GlobalSecondaryIndexes))
		}
		if got != want || input.ReturnConsumedCapacity != asked || f.requests() != `["INDEXES"]` {
			t.Errorf("asking for %q: got %s; the input has %q, and %s was sent", asked, got, input.ReturnConsumedCapacity, f.requests())
		}
		wantReported(t, f.keyheat, "orders/1 write: 1, 2 units")
	}
}

func TestEachAttemptIsReported(t *testing.T) {
	throttle := fault(400, "ProvisionedThroughputExceededException", "")
	for name, test := range map[string]struct {
		answers []answer
		fails   bool
		want    []string
	}{
		"throttled, then served": {
			[]answer{throttle, fault(400, "ThrottlingException", ""), consumed(1)}, false,
			[]string{"orders/1 throttled: 2, 0 units", "orders/1: 1, 1 units"},
		},
		"always throttled": {[]answer{throttle}, true, []string{"orders/1 throttled: 3, 0 units"}},
		"a server's error": {
			[]answer{fault(500, "InternalServerError", ""), consumed(1)}, false,
			[]string{"orders/1 failed: 1, 0 units", "orders/1: 1, 1 units"},
		},
		"a failed condition": {[]answer{fault(400, "ConditionalCheckFailedException", "")}, true, []string{"orders/1: 1, 0 units"}},
		"a conflict":         {[]answer{fault(400, "TransactionConflictException", "")}, true, []string{"orders/1 failed: 1, 0 units"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.answers...)
			if err := f.get(t.Context(), order("1", "1")); (err != nil) != test.fails {
				t.Errorf("got the error %v", err)
			}
			wantReported(t, f.keyheat, test.want...)
		})
	}
}

type httpClient func(*http.Request) (*http.Response, error)

func (f httpClient) Do(r *http.Request) (*http.Response, error) { return f(r) }

func TestNoAnswerIsAFailureUnlessTheCallerCancelled(t *testing.T) {
	f := newFixture(t, ok("{}"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	get := func(customer string, meanwhile func()) {
		_, err := f.db.GetItem(ctx, &sdk.GetItemInput{TableName: orders, Key: order(customer, "1")}, func(o *sdk.Options) {
			o.Retryer = aws.NopRetryer{}
			o.HTTPClient = httpClient(func(*http.Request) (*http.Response, error) {
				meanwhile()
				return nil, io.ErrUnexpectedEOF
			})
		})
		if err == nil {
			t.Errorf("%s: no error", customer)
		}
	}
	get("broken", func() {})
	get("cancelled", cancel)
	wantReported(t, f.keyheat, "orders/broken failed: 1, 0 units", "orders/cancelled: 1, 0 units")
}

func TestABatchSharesItsUnitsAndOnlyItsUnprocessedWritesAreThrottled(t *testing.T) {
	const units, left = `"ConsumedCapacity":[{"TableName":"orders","CapacityUnits":4}]`, `{"customer":{"S":"1"},"id":{"S":"b"}}`
	f := newFixture(t,
		ok(`{`+units+`,"UnprocessedKeys":{"orders":{"Keys":[`+left+`]}}}`),
		ok(`{`+units+`,"UnprocessedItems":{"orders":[{"PutRequest":{"Item":`+left+`}}]}}`))
	must(f.db.BatchGetItem(t.Context(), &sdk.BatchGetItemInput{RequestItems: map[string]types.KeysAndAttributes{
		"orders": {Keys: []attributes{order("1", "a"), order("1", "b"), order("2", "a")}},
	}}))
	must(f.db.BatchWriteItem(t.Context(), &sdk.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{
		"orders": {{PutRequest: &types.PutRequest{Item: order("1", "b")}}, {DeleteRequest: &types.DeleteRequest{Key: order("2", "a")}}},
	}}))
	wantReported(t, f.keyheat, "orders/1: 1, 2 units", "orders/2: 1, 2 units",
		"orders/1 write throttled: 1, 0 units", "orders/2 write: 1, 4 units")
}

func throttledFor(code, reason, resource string) answer {
	// The exceptions do not agree on the field's case.
	reasons := `:[{"reason":"` + reason + `","resource":"arn:aws:dynamodb:us-east-1:000000000000:table/` + resource + `"}]`
	if code == "ThrottlingException" {
		return fault(400, code, `,"throttlingReasons"`+reasons)
	}
	return fault(400, code, `,"ThrottlingReasons"`+reasons)
}

func noRetries(o *sdk.Options) { o.Retryer = aws.NopRetryer{} }

func TestAThrottleNamesItsKeyOnlyIfItsPartitionIsFull(t *testing.T) {
	const provisioned = "ProvisionedThroughputExceededException"
	for _, test := range []struct{ code, reason, resource, want string }{
		{provisioned, "TableWriteKeyRangeThroughputExceeded", "orders", "orders/1 write throttled"},
		{provisioned, "TableWriteProvisionedThroughputExceeded", "orders", "rest write throttled"},
		{provisioned, "IndexWriteKeyRangeThroughputExceeded", "orders/index/by-state", "rest write throttled"},
		{"ThrottlingException", "TableWriteMaxOnDemandThroughputExceeded", "orders", "rest write throttled"},
		{"RequestLimitExceeded", "TableWriteAccountLimitExceeded", "orders", "rest write throttled"},
		{provisioned, "TableWriteKeyRangeThroughputExceeded", "carts", "orders/1 write"},
	} {
		f := newFixture(t, throttledFor(test.code, test.reason, test.resource))
		_, _ = f.db.PutItem(t.Context(), &sdk.PutItemInput{TableName: orders, Item: order("1", "a")}, noRetries)
		wantReported(t, f.keyheat, test.want+": 1, 0 units")
	}

	f := newFixture(t, throttledFor(provisioned, "IndexReadKeyRangeThroughputExceeded", "orders/index/by-state"))
	_, _ = f.db.Query(t.Context(), &sdk.QueryInput{TableName: orders, IndexName: aws.String("by-state"),
		KeyConditionExpression: aws.String("state = :s"), ExpressionAttributeValues: attributes{":s": text("open")}}, noRetries)
	wantReported(t, f.keyheat, "orders/by-state/open throttled: 1, 0 units")
}

func TestAnUnprocessedReadIsAThrottleOnceItsTableHasSaidSo(t *testing.T) {
	for reason, want := range map[string]string{"KeyRange": "orders/1", "Provisioned": "rest"} {
		f := newFixture(t, throttledFor("ProvisionedThroughputExceededException", "TableRead"+reason+"ThroughputExceeded", "orders"),
			ok(`{"UnprocessedKeys":{"orders":{"Keys":[{"customer":{"S":"1"},"id":{"S":"a"}}]}}}`))
		must(f.db.BatchGetItem(t.Context(), &sdk.BatchGetItemInput{RequestItems: map[string]types.KeysAndAttributes{
			"orders": {Keys: []attributes{order("1", "a")}},
		}}))
		wantReported(t, f.keyheat, want+" throttled: 2, 0 units")
	}
}

func TestItemsThatAreSpreadBySortKeyAreKeysOfTheirOwn(t *testing.T) {
	f, ctx := newFixture(t, consumed(1)), t.Context()
	f.db = newDB(f.url, dynamodb.Instrument(f.client, partitionKeys, dynamodb.SortKeys(map[string]string{"orders": "id"})))
	f.keyheat.SetHotlist(hot("orders/1", core.LocalCache))
	cache := client.NewCache(f.client, func(ctx context.Context, _ string) (bool, error) {
		_, err := f.db.Query(ctx, &sdk.QueryInput{TableName: orders,
			KeyConditionExpression: aws.String("customer = :c"), ExpressionAttributeValues: attributes{":c": text("1")}})
		return true, err
	})
	for _, id := range []string{"a", "b"} {
		must(cache.Get(ctx, "orders/1"))
		must(cache.Get(ctx, "orders/1"))
		must(f.db.PutItem(ctx, &sdk.PutItemInput{TableName: orders, Item: order("1", id)}))
	}
	wantReported(t, f.keyheat, "orders/1: 2, 2 units", "orders/1 local_cache: 2, 0 units",
		"orders/1/a write: 1, 1 units", "orders/1/b write: 1, 1 units")
}

func TestALimitOnOneOperationSparesTheOthers(t *testing.T) {
	f := newFixture(t, ok("{}"))
	f.keyheat.SetHotlist(keyheattest.Entry{Key: "orders/1", Apply: []keyheattest.Remedy{{Action: core.LimitKey, Rate: 0.001, Of: "writes", Op: "PutItem"}}})
	for range 2 {
		_, _ = f.db.PutItem(t.Context(), &sdk.PutItemInput{TableName: orders, Item: order("1", "a")})
		must(f.db.DeleteItem(t.Context(), &sdk.DeleteItemInput{TableName: orders, Key: order("1", "a")}))
	}
	wantReported(t, f.keyheat, "orders/1 write: 3, 0 units", "orders/1 write limit_key: 1, 0 units")
}

func TestATransactionReportsEachItemWithItsOwnFate(t *testing.T) {
	served := ok(`{"ConsumedCapacity":[{"TableName":"orders","CapacityUnits":8}]}`)
	f := newFixture(t, served, served, fault(400, "TransactionCanceledException", `,"CancellationReasons":[
		{"Code":"None"},{"Code":"ThrottlingError"},{"Code":"TransactionConflict"},{"Code":"None"},{"Code":"ConditionalCheckFailed"}]`))
	must(f.db.TransactGetItems(t.Context(), &sdk.TransactGetItemsInput{TransactItems: []types.TransactGetItem{
		{Get: &types.Get{TableName: orders, Key: order("get", "1")}},
	}}))
	expression := aws.String("x")
	writes := &sdk.TransactWriteItemsInput{TransactItems: []types.TransactWriteItem{
		{Put: &types.Put{TableName: aws.String("carts"), Item: order("other", "1")}},
		{Put: &types.Put{TableName: orders, Item: order("put", "1")}},
		{Update: &types.Update{TableName: orders, Key: order("update", "1"), UpdateExpression: expression}},
		{Delete: &types.Delete{TableName: orders, Key: order("delete", "1")}},
		{ConditionCheck: &types.ConditionCheck{TableName: orders, Key: order("check", "1"), ConditionExpression: expression}},
	}}
	must(f.db.TransactWriteItems(t.Context(), writes))
	_, err := f.db.TransactWriteItems(t.Context(), writes)
	if _, cancelled := errors.AsType[*types.TransactionCanceledException](err); !cancelled {
		t.Errorf("got the error %v", err)
	}
	wantReported(t, f.keyheat, "orders/get: 1, 8 units",
		"orders/put write: 1, 2 units", "orders/put write throttled: 1, 0 units",
		"orders/update write: 1, 2 units", "orders/update write failed: 1, 0 units",
		"orders/delete write: 2, 2 units", "orders/check write: 2, 2 units")
}

func TestALimitedCallIsNotSentAndACallIsChargedOnce(t *testing.T) {
	f := newFixture(t, fault(400, "ThrottlingException", ""), ok("{}"))
	f.keyheat.SetHotlist(hot("orders/1", core.LimitKey))
	batch := &sdk.BatchGetItemInput{RequestItems: map[string]types.KeysAndAttributes{
		"orders": {Keys: []attributes{order("2", "a"), order("1", "a"), order("1", "b")}},
	}}
	must(f.db.BatchGetItem(t.Context(), batch))
	_, err := f.db.BatchGetItem(t.Context(), batch)
	if limited, ok := errors.AsType[*client.LimitError](err); !ok || limited.Key != "orders/1" {
		t.Errorf("got the error %v", err)
	}
	wantReported(t, f.keyheat, "orders/1 throttled: 2, 0 units", "orders/1: 2, 0 units", "orders/1 limit_key: 1, 0 units",
		"orders/2 throttled: 1, 0 units", "orders/2: 1, 0 units")
	if got := f.requests(); got != `["INDEXES" "INDEXES"]` {
		t.Errorf("sent %s", got)
	}
}

func TestALoadIsCountedOnceAndEvenAFailedWriteDropsItsCopy(t *testing.T) {
	f := newFixture(t, consumed(1), fault(500, "InternalServerError", ""), consumed(1))
	f.keyheat.SetHotlist(hot("orders/1", core.LocalCache))
	cache := client.NewCache(f.client, func(ctx context.Context, _ string) (bool, error) { return true, f.get(ctx, order("1", "a")) })
	readTwice := func() {
		for range 2 {
			must(cache.Get(t.Context(), "orders/1"))
		}
	}
	readTwice()
	noRetry := func(o *sdk.Options) { o.Retryer = aws.NopRetryer{} }
	if _, err := f.db.PutItem(t.Context(), &sdk.PutItemInput{TableName: orders, Item: order("1", "b")}, noRetry); err == nil {
		t.Error("the write passed")
	}
	readTwice()
	wantReported(t, f.keyheat, "orders/1: 2, 2 units", "orders/1 local_cache: 2, 0 units", "orders/1 write failed: 1, 0 units")
}
