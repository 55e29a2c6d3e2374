package elb

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"canarysync/internal/clock"
)

const subnetsLifetime = 5 * time.Minute

// subnets looks up and remembers the address ranges of VPCs' subnets.
//
// It makes its one EC2 call itself, because the SDK's EC2 package builds the schema of the whole
// API at start-up, which every cold start would pay for.
type subnets struct {
	cfg aws.Config
	// options lends the HTTP client, credentials and retryer that the SDK settled on.
	options elbv2.Options
	clock   clock.Clock

	mu    sync.Mutex
	byVPC map[string]vpcRanges
}

type vpcRanges struct {
	ranges []netip.Prefix
	read   time.Time
}

type subnetsPage struct {
	IPv4 []string `xml:"subnetSet>item>cidrBlock"`
	IPv6 []struct {
		Range string `xml:"ipv6CidrBlock"`
		State string `xml:"ipv6CidrBlockState>state"`
	} `xml:"subnetSet>item>ipv6CidrBlockAssociationSet>item"`
	Next string `xml:"nextToken"`
}

func newSubnets(cfg aws.Config, options elbv2.Options) *subnets {
	return &subnets{cfg: cfg, options: options, clock: clock.Real{}, byVPC: map[string]vpcRanges{}}
}

// of returns the ranges of a VPC's subnets, and whether they came from the cache.
func (s *subnets) of(ctx context.Context, vpc string, fresh bool) (ranges []netip.Prefix, cached bool, err error) {
	s.mu.Lock()
	known, ok := s.byVPC[vpc]
	s.mu.Unlock()
	if ok && !fresh && s.clock.Now().Sub(known.read) < subnetsLifetime {
		return known.ranges, true, nil
	}
	if ranges, err = s.describe(ctx, vpc); err != nil {
		return nil, false, &smithy.OperationError{ServiceID: "EC2", OperationName: "DescribeSubnets", Err: err}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byVPC[vpc] = vpcRanges{ranges: ranges, read: s.clock.Now()}
	return ranges, false, nil
}

func (s *subnets) describe(ctx context.Context, vpc string) ([]netip.Prefix, error) {
	endpoint, err := s.endpoint(ctx)
	if err != nil {
		return nil, err
	}
	form := url.Values{"Action": {"DescribeSubnets"}, "Version": {"2016-11-15"}, "Filter.1.Name": {"vpc-id"}, "Filter.1.Value.1": {vpc}}
	var ranges []netip.Prefix
	for {
		page, err := s.postWithRetries(ctx, endpoint, form.Encode())
		if err != nil {
			return nil, err
		}
		blocks := page.IPv4
		for _, block := range page.IPv6 {
			if !strings.HasPrefix(block.State, "disassociat") && !strings.HasPrefix(block.State, "fail") {
				blocks = append(blocks, block.Range)
			}
		}
		for _, block := range blocks {
			// A subnet for IPv6 alone has an empty IPv4 block.
			if prefix, err := netip.ParsePrefix(block); err == nil {
				ranges = append(ranges, prefix)
			}
		}
		if page.Next == "" {
			return ranges, nil
		}
		form.Set("NextToken", page.Next)
	}
}

// serviceEndpoints is a source of AWS configuration that may hold an endpoint for one service.
type serviceEndpoints interface {
	GetServiceBaseEndpoint(ctx context.Context, sdkID string) (string, bool, error)
}

func (s *subnets) endpoint(ctx context.Context) (string, error) {
	for _, source := range s.cfg.ConfigSources {
		if source, ok := source.(serviceEndpoints); ok {
			if endpoint, found, err := source.GetServiceBaseEndpoint(ctx, "EC2"); found || err != nil {
				return endpoint, err
			}
		}
	}
	if s.cfg.BaseEndpoint != nil {
		return *s.cfg.BaseEndpoint, nil
	}
	// In every partition the two services' hosts differ only in the service's name.
	resolved, err := elbv2.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, elbv2.EndpointParameters{
		Region:  &s.cfg.Region,
		UseFIPS: new(s.options.EndpointOptions.UseFIPSEndpoint == aws.FIPSEndpointStateEnabled),
	})
	return strings.Replace(resolved.URI.String(), "elasticloadbalancing", "ec2", 1), err
}

func (s *subnets) postWithRetries(ctx context.Context, endpoint, body string) (subnetsPage, error) {
	retryer := s.options.Retryer
	for attempt := 1; ; attempt++ {
		page, err := s.post(ctx, endpoint, body)
		if err == nil || attempt >= retryer.MaxAttempts() || !retryer.IsErrorRetryable(err) {
			return page, err
		}
		delay, delayErr := retryer.RetryDelay(attempt, err)
		if delayErr != nil {
			return page, errors.Join(err, delayErr)
		}
		if err := s.clock.Sleep(ctx, delay); err != nil {
			return page, err
		}
	}
}

func (s *subnets) post(ctx context.Context, endpoint, body string) (page subnetsPage, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(body))
	if err != nil {
		return page, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if s.options.Credentials != nil {
		credentials, err := s.options.Credentials.Retrieve(ctx)
		if err != nil {
			return page, err
		}
		sum := sha256.Sum256([]byte(body))
		if err := v4.NewSigner().SignHTTP(ctx, credentials, req, hex.EncodeToString(sum[:]), "ec2", s.cfg.Region, time.Now()); err != nil {
			return page, err
		}
	}
	resp, err := s.options.HTTPClient.Do(req)
	if err != nil {
		return page, &smithyhttp.RequestSendError{Err: err}
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusOK {
		err = xml.NewDecoder(resp.Body).Decode(&page)
		return page, err
	}
	failure := &smithy.GenericAPIError{Code: "UnknownError", Message: resp.Status}
	var parts struct {
		Code    string `xml:"Errors>Error>Code"`
		Message string `xml:"Errors>Error>Message"`
	}
	if xml.NewDecoder(resp.Body).Decode(&parts) == nil && parts.Code != "" {
		failure.Code, failure.Message = parts.Code, parts.Message
	}
	return page, &smithyhttp.ResponseError{Response: &smithyhttp.Response{Response: resp}, Err: failure}
}
