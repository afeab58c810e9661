package kafkaclient

import (
	"errors"

	"github.com/IBM/sarama"
)

// Keys of the requests whose versions tell releases of Kafka apart.
const produceKey, fetchKey, offsetFetchKey = 0, 1, 9

// releases lists what each release was the first to offer, newest first. sarama
// negotiates with newer brokers by itself.
var releases = []struct {
	key, offered int16
	version      sarama.KafkaVersion
}{
	{produceKey, 9, sarama.V2_8_0_0},
	{produceKey, 8, sarama.V2_4_0_0},
	{produceKey, 7, sarama.V2_1_0_0},
	{produceKey, 6, sarama.V2_0_0_0},
	{produceKey, 5, sarama.V1_0_0_0},
	{produceKey, 3, sarama.V0_11_0_0},
	{offsetFetchKey, 2, sarama.V0_10_2_0},
	{fetchKey, 3, sarama.V0_10_1_0},
}

// findVersion asks the first broker that answers how old it is, as sarama's
// negotiation does not extend to the record format.
func findVersion(brokers []string, config sarama.Config) (sarama.KafkaVersion, error) {
	config.Version, config.ApiVersionsRequest = sarama.V0_10_0_0, false
	config.Net.ReadTimeout = config.Net.DialTimeout
	var failures error
	for _, address := range brokers {
		broker := sarama.NewBroker(address)
		if err := broker.Open(&config); err != nil {
			return config.Version, err
		}
		response, err := broker.ApiVersions(&sarama.ApiVersionsRequest{})
		_ = broker.Close() // it fails if the connection did
		if err == nil {
			return versionOf(response.ApiKeys), nil
		}
		failures = errors.Join(failures, err)
	}
	return config.Version, failures
}

func versionOf(apis []sarama.ApiVersionsResponseKey) sarama.KafkaVersion {
	for _, release := range releases {
		for _, api := range apis {
			if api.ApiKey == release.key && api.MaxVersion >= release.offered {
				return release.version
			}
		}
	}
	return sarama.V0_10_0_0
}
