package conn

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/keyheat/keyheat/internal/policy"
	"github.com/keyheat/keyheat/internal/testkit"
	"github.com/keyheat/keyheat/internal/testkit/virtualtime"
)

var awsUser = aws.Credentials{AccessKeyID: "AKIDEXAMPLE", SecretAccessKey: "hunter2", SessionToken: "a session+token/="}

// setAWSEnvironment keeps the default chain away from the machine's files and from the instance metadata address.
func setAWSEnvironment(t *testing.T, region string) {
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": awsUser.AccessKeyID, "AWS_SECRET_ACCESS_KEY": awsUser.SecretAccessKey, "AWS_SESSION_TOKEN": awsUser.SessionToken,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_PROFILE": "",
		"AWS_REGION": region, "AWS_DEFAULT_REGION": "",
	} {
		t.Setenv(name, value)
	}
}

// verifyIAMLogin has the SDK sign what MSK would expect at this host, and compares the two.
func verifyIAMLogin(login []byte, host, region string) error {
	var got map[string]string
	err := json.Unmarshal(login, &got)
	if err != nil {
		return err
	}
	at, err := time.Parse("20060102T150405Z", got["x-amz-date"])
	if err != nil {
		return err
	}
	request := httptest.NewRequest(http.MethodGet, "https://"+host+"/?Action=kafka-cluster:Connect&X-Amz-Expires=900", nil)
	signed, _, err := v4.NewSigner().PresignHTTP(context.Background(), awsUser, request, fmt.Sprintf("%x", sha256.Sum256(nil)), "kafka-cluster", region, at)
	if err != nil {
		return err
	}
	want := httptest.NewRequest(http.MethodGet, signed, nil).URL.Query()
	want.Set("host", host)
	for name := range want {
		if got[strings.ToLower(name)] != want.Get(name) {
			return fmt.Errorf("the login is %s, want %v", login, want)
		}
	}
	return nil
}

func iamCluster(t *testing.T, see func(login []byte)) *Cluster {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certified.Certificate().Raw})
	cluster, err := NewCluster(policy.Kafka{
		Brokers: brokerThatLetsIn(t, see, kfake.TLS(certified.TLS)),
		TLS:     &policy.ClientTLS{CAFile: policy.Path(testkit.WriteFile(t, "ca.pem", string(authority)))},
		SASL:    &policy.SASL{Mechanism: policy.SASLAWSIAM},
	}, nil)
	testkit.Must(t, err)
	return cluster
}

func TestEveryIAMLoginIsSignedForTheBrokerThatGetsIt(t *testing.T) {
	setAWSEnvironment(t, "eu-west-1")
	var logins atomic.Int32
	cluster := iamCluster(t, func(login []byte) {
		logins.Add(1)
		err := verifyIAMLogin(login, "127.0.0.1", "eu-west-1")
		if err != nil {
			t.Error(err)
		}
	})
	client, err := cluster.Connect(t.Context())
	testkit.Must(t, err)
	defer client.Close()
	testkit.Must(t, client.Ping(t.Context()))
	if logins.Load() < 2 {
		t.Errorf("%d logins, want the probe's and the client's", logins.Load())
	}
}

func TestIAMRegionComesFromTheBrokersNameFirst(t *testing.T) {
	setAWSEnvironment(t, "eu-west-1")
	iam, err := iamMechanism()
	testkit.Must(t, err)
	const host = "b-1.shop.abc123.c2.kafka.us-east-2.amazonaws.com"
	_, login, err := iam.Authenticate(t.Context(), host+":9098") // it only signs
	testkit.Must(t, err)
	testkit.Must(t, verifyIAMLogin(login, host, "us-east-2"))
}

func TestIAMWithNoRegionSaysWhatToSet(t *testing.T) {
	setAWSEnvironment(t, "")
	_, err := iamCluster(t, func([]byte) { t.Error("a login was sent") }).Connect(t.Context())
	if !strings.HasSuffix(fmt.Sprint(err), `cannot determine the region in "127.0.0.1" (set AWS_REGION)`) {
		t.Errorf("got %v", err)
	}
}

func TestMissingAWSCredentialsNameTheirCauseAndNoSecret(t *testing.T) {
	setAWSEnvironment(t, "eu-west-1")
	requireCause := func(t *testing.T, want string, provider aws.CredentialsProviderFunc) {
		_, _, err := iamMechanismFrom(provider).Authenticate(t.Context(), "127.0.0.1:9098")
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	requireCause(t, "credential_process failed", processcreds.NewProvider("echo hunter2").Retrieve)
	requireCause(t, "AWS answered AccessDenied", func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{}, &smithy.GenericAPIError{Code: "AccessDenied", Message: "hunter2"}
	})
	virtualtime.Test(t, func(t *testing.T) {
		requireCause(t, "no answer in 3s", func(ctx context.Context) (aws.Credentials, error) {
			<-ctx.Done()
			return aws.Credentials{}, ctx.Err()
		})
	})
}
