package mskiam_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/pushka/pushka"
	"github.com/pushka/pushka/internal/testkit"
	_ "github.com/pushka/pushka/mskiam"
)

func TestLoginIsSignedByTheChosenIdentity(t *testing.T) {
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s-%s</AccessKeyId><SecretAccessKey>secret</SecretAccessKey>
			<SessionToken>token</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			filepath.Base(r.FormValue("RoleArn")), r.FormValue("ExternalId"))
	}))
	defer sts.Close()
	profiles := filepath.Join(t.TempDir(), "credentials")
	require.NoError(t, os.WriteFile(profiles, []byte("[billing]\naws_access_key_id=PROFILE\naws_secret_access_key=secret\n"), 0o600))
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL_STS": sts.URL, "AWS_ENDPOINT_URL": sts.URL, "AWS_REGION": "eu-west-1",
		"AWS_ACCESS_KEY_ID": "ENVIRONMENT", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_SESSION_TOKEN": "", "AWS_PROFILE": "",
		"AWS_SHARED_CREDENTIALS_FILE": profiles, "AWS_CONFIG_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}

	k := testkit.NewFakeKafka(t)
	topic := k.Topic(1)
	var credential atomic.Value
	k.AcceptLogins("AWS_MSK_IAM", func(message []byte) (reply []byte, ok bool) {
		var login map[string]string
		err := json.Unmarshal(message, &login)
		credential.Store(login["x-amz-credential"])
		return []byte("{}"), err == nil && login["action"] == "kafka-cluster:Connect" && login["x-amz-signature"] != ""
	})
	prepare := func(options string) error {
		cfg := k.Config("group", topic)
		maps.Copy(cfg.Kafka, map[string]string{
			"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "AWS_MSK_IAM",
			"sasl.jaas.config":                   "software.amazon.msk.auth.iam.IAMLoginModule required " + options + ";",
			"sasl.client.callback.handler.class": "software.amazon.msk.auth.iam.IAMClientCallbackHandler",
		})
		return pushka.Prepare(t.Context(), cfg)
	}
	for options, key := range map[string]string{
		"": "ENVIRONMENT", `awsProfileName="billing"`: "PROFILE", `awsRoleArn="arn:aws:iam::123456789012:role/reader" awsRoleExternalId=42`: "reader-42",
	} {
		require.NoError(t, prepare(options))
		assert.Regexp(t, `^`+key+`/\d{8}/eu-west-1/kafka-cluster/aws4_request$`, credential.Load())
	}
	assert.ErrorContains(t, prepare("awsProfileName=absent"), "login: ")
	assert.ErrorContains(t, prepare("awsRoleARN=misspelt"), "takes only")
}
