package tools

import (
	"context"
	"os"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// The region and account of everything in moto.
const (
	Region  = "us-east-1"
	Account = "123456789012"
)

// Moto is a running moto server, the AWS emulator.
type Moto struct {
	*Process
	URL string
}

// StartMoto starts an empty moto.
func StartMoto(ctx context.Context) (*Moto, error) {
	path, err := Find("moto_server")
	if err != nil {
		return nil, err
	}
	port := FreePort()
	url := "http://" + loopback(port)
	p, err := Start(ctx, Spec{
		Path:  path,
		Args:  []string{"-H", "127.0.0.1", "-p", strconv.Itoa(port)},
		Env:   append(append(os.Environ(), AWSEnv(url, "test")...), "MOTO_PORT="+strconv.Itoa(port)),
		Ready: Listens(loopback(port)),
	})
	if err != nil {
		return nil, err
	}
	return &Moto{Process: p, URL: url}, nil
}

// RunMoto starts moto for the length of a test.
func RunMoto(t TB) *Moto {
	t.Helper()
	Need(t, "moto_server")
	m, err := StartMoto(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(m.Stop)
	return m
}

// Config points the SDK at this server.
func (m *Moto) Config() aws.Config { return AWSConfig(m.URL, "test") }

// AWSConfig points the SDK at a local endpoint, with made-up keys. It reads no environment.
func AWSConfig(endpoint, accessKey string) aws.Config {
	return aws.Config{
		Region:       Region,
		BaseEndpoint: aws.String(endpoint),
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: accessKey, SecretAccessKey: "made-up"}, nil
		}),
	}
}

// AWSEnv is AWSConfig for another process. It also shuts out the user's own profiles and the
// instance metadata service.
func AWSEnv(endpoint, accessKey string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_REGION=" + Region,
		"AWS_DEFAULT_REGION=" + Region,
		"AWS_ACCESS_KEY_ID=" + accessKey,
		"AWS_SECRET_ACCESS_KEY=made-up",
		"AWS_SESSION_TOKEN=made-up",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}
