import com.fasterxml.jackson.databind.JsonNode;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.ScramMechanism;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclBindingFilter;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;
import org.apache.kafka.common.quota.ClientQuotaFilter;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;

/** What only the metadata holds: who may connect, what they may do, and how fast. */
class Access {
  static void admit(JsonNode request) throws Exception {
    String user = request.get("user").asText();
    var hashing = new ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096);
    var credential = new UserScramCredentialUpsertion(user, hashing, request.get("password").asText());
    Topics.await(request, admin -> admin.alterUserScramCredentials(List.of(credential)).all());

    var entity = new ClientQuotaEntity(Map.of(ClientQuotaEntity.USER, user));
    var quota = new ClientQuotaAlteration(entity, List.of(new ClientQuotaAlteration.Op("consumer_byte_rate", 1234567.0)));
    Topics.await(request, admin -> admin.alterClientQuotas(List.of(quota)).all());

    var topic = new ResourcePattern(ResourceType.TOPIC, request.get("topic").asText(), PatternType.LITERAL);
    var right = new AccessControlEntry("User:" + user, "*", AclOperation.READ, AclPermissionType.ALLOW);
    Topics.await(request, admin -> admin.createAcls(List.of(new AclBinding(topic, right))).all());
  }

  static Object describe(JsonNode request) throws Exception {
    return Json.object(
        "acls", sorted(Topics.await(request, admin -> admin.describeAcls(AclBindingFilter.ANY).values())),
        "credentials", sorted(Topics.await(request, admin -> admin.describeUserScramCredentials().all()).values()),
        "quotas", sorted(Topics.await(request, admin -> admin.describeClientQuotas(ClientQuotaFilter.all()).entities()).entrySet()),
        "features", features(request));
  }

  static Object features(JsonNode request) throws Exception {
    var levels = new HashMap<String, Short>();
    var finalized = Topics.await(request, admin -> admin.describeFeatures().featureMetadata()).finalizedFeatures();
    finalized.forEach((name, range) -> levels.put(name, range.maxVersionLevel()));
    return levels;
  }

  private static List<String> sorted(Collection<?> items) {
    return items.stream().map(Object::toString).sorted().toList();
  }
}
