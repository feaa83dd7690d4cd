package bucket

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
)

// patience bounds a request that carries no object, and the time for which any connection may stand still.
const patience = 15 * time.Second

// client speaks to the store as the host reaches it, and signs URLs for it as a remote does.
type client struct {
	*s3.Client
	signer *s3.PresignClient
}

// newClient reads the usual AWS variables and files.
func newClient(a Address) (client, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	web := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.DialContext, t.MaxIdleConnsPerHost = dial, maxLookups
	})
	settings, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(web), config.WithLogger(logging.Nop{}),
		config.WithRegion(a.Region), config.WithSharedConfigProfile(a.Profile))
	if err != nil {
		return client{}, err
	}
	at := func(endpoint string) *s3.Client {
		return s3.NewFromConfig(settings, func(o *s3.Options) {
			if endpoint != "" {
				o.BaseEndpoint = &endpoint
			}
			o.Region = cmp.Or(o.Region, "us-east-1")
			o.UsePathStyle = a.Addressing == "path" || a.Addressing == "" && o.BaseEndpoint != nil
			// Not every store knows these checksums, and the remote checks each object anyway.
			o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
			o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
			// Each retry waits a second or more, and the link is there to fall back on.
			o.RetryMaxAttempts = cmp.Or(o.RetryMaxAttempts, 2)
			// Asking leave to send would cost each upload a round trip.
			o.ContinueHeaderThresholdBytes = -1
		})
	}
	return client{Client: at(a.Endpoint), signer: s3.NewPresignClient(at(cmp.Or(a.RemoteEndpoint, a.Endpoint)))}, nil
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn}, nil
}

// watchedConn fails once nothing has moved, either way, for the time of patience.
type watchedConn struct{ net.Conn }

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(patience))
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(patience))
	return c.Conn.Write(p)
}

// status returns the HTTP status with which the store refused a request, or 0.
func status(err error) int {
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}

// Explain returns the cause of a failure, without the library's account of its steps.
func Explain(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode() + ": " + refusal.ErrorMessage()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "it did not answer in time"
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err.Error()
	}
	if operation, ok := errors.AsType[*smithy.OperationError](err); ok {
		return operation.Err.Error()
	}
	return err.Error()
}
