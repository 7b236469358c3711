# Runs kseg on each broker's volume before the broker starts:
#   kubectl patch statefulset kafka --patch-file init-container.yaml
# Change the image, the command, the user and the volume to match your StatefulSet.
spec:
  template:
    spec:
      initContainers:
        - name: kseg
          image: your-registry/kseg:0.1.0
          command:
            - sh
            - -c
            - |
              # A new volume has nothing to work on.
              [ -e "$LOG_DIR/meta.properties" ] || exit 0
              # Exit code 3 means that nothing is lost, so the broker may start. Any other failure keeps it stopped.
              kseg compact "$LOG_DIR" --topic accounts --memory 512MiB --json --execute || [ $? -eq 3 ]
          env:
            - name: LOG_DIR
              value: /var/lib/kafka/data
          securityContext:
            runAsUser: 1000
            runAsGroup: 1000
            allowPrivilegeEscalation: false
          resources:
            limits:
              memory: 1Gi
          volumeMounts:
            - name: data
              mountPath: /var/lib/kafka/data
