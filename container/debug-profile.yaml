# Gives a debug container the broker's volume:
#   kubectl debug kafka-0 -it --image your-registry/kseg:0.1.0 --custom debug-profile.yaml -- sh
# Change the user and the volume to match your pod.
securityContext:
  runAsUser: 1000
  runAsGroup: 1000
  allowPrivilegeEscalation: false
volumeMounts:
  - name: data
    mountPath: /var/lib/kafka/data
    # Kubernetes can restart the broker at any moment, so make changes from an init container instead.
    readOnly: true
