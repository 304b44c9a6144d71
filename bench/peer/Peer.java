import io.confluent.parallelconsumer.ParallelConsumerOptions;
import io.confluent.parallelconsumer.ParallelStreamProcessor;
import io.confluent.parallelconsumer.vertx.VertxParallelEoSStreamProcessor;
import io.vertx.core.Vertx;
import io.vertx.core.VertxOptions;
import io.vertx.core.buffer.Buffer;
import io.vertx.ext.web.client.WebClient;
import io.vertx.ext.web.client.WebClientOptions;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Confluent Parallel Consumer in key order: BROKER TOPIC GROUP [URL]. With no URL it only counts. */
public class Peer {
  public static void main(String[] args) throws Exception {
    var consumer = new KafkaConsumer<>(
        Map.<String, Object>of("bootstrap.servers", args[0], "group.id", args[2],
            "auto.offset.reset", "earliest", "enable.auto.commit", false),
        new StringDeserializer(), new ByteArrayDeserializer());
    var options = ParallelConsumerOptions.<String, byte[]>builder()
        .consumer(consumer)
        .ordering(ParallelConsumerOptions.ProcessingOrder.KEY)
        .commitInterval(Duration.ofSeconds(1));
    if (args.length > 3) {
      post(options.maxConcurrency(1000).build(), args[1], URI.create(args[3]));
    } else {
      count(options.maxConcurrency(4).messageBufferSize(10_000).build(), args[1]);
    }
  }

  static void post(ParallelConsumerOptions<String, byte[]> options, String topic, URI url) {
    var vertx = Vertx.vertx(new VertxOptions().setEventLoopPoolSize(1));
    var client = WebClient.create(vertx, new WebClientOptions().setMaxPoolSize(1000));
    var processor = new VertxParallelEoSStreamProcessor<String, byte[]>(vertx, client, options);
    processor.subscribe(List.of(topic));
    processor.vertxHttpWebClient(
        (web, record) -> web.post(url.getPort(), url.getHost(), url.getPath()).sendBuffer(Buffer.buffer(record.value())),
        response -> {});
  }

  static void count(ParallelConsumerOptions<String, byte[]> options, String topic) throws InterruptedException {
    var handled = new LongAdder();
    var processor = ParallelStreamProcessor.createEosStreamProcessor(options);
    processor.subscribe(List.of(topic));
    processor.poll(record -> handled.increment());
    while (true) {
      Thread.sleep(20);
      System.out.println(handled.sum() + " " + System.nanoTime());
    }
  }
}
