# Runs one kseg command on every broker in turn: stop, rewrite, start, wait until it is in sync.
#
#   ansible-playbook -i inventory.yml --become rolling-pass.yml -e '{"kseg_arguments": ["recompress", "--codec", "zstd"]}'
#
# kseg_arguments        the command and its flags, without the path
# kafka_log_dir         this broker's log directory; only one
# kafka_address         this broker's host:port
# kseg_program          where kseg is (default: kseg)
# kafka_stop_command    must return only when the broker has exited (default: systemctl stop kafka)
# kafka_start_command   (default: systemctl start kafka)
# kafka_topics_command  with any --command-config (default: kafka-topics.sh)
# kafka_sync_seconds    about how long to wait for replicas to catch up (default: 1800)
- name: Rewrite the logs, one broker at a time
  hosts: kafka_brokers
  serial: 1
  any_errors_fatal: true
  gather_facts: false
  vars:
    kseg: "{{ kseg_program | default('kseg') }}"
    rewrite: "{{ [kseg] + kseg_arguments + [kafka_log_dir, '--json'] }}"
    verify: "{{ [kseg, 'verify', kafka_log_dir, '--json'] }}"
    list_lagging: >-
      {{ kafka_topics_command | default('kafka-topics.sh') }}
      --bootstrap-server {{ kafka_address }} --describe --under-replicated-partitions
    tries: "{{ (kafka_sync_seconds | default(1800) | int / 5) | round(0, 'ceil') | int }}"

  tasks:
    # A plan only reads, so a command that would be refused is found out with the broker still up.
    # It exits with 3 because of that broker, and says so under `obstacle`.
    - name: Plan beside the running broker
      ansible.builtin.command:
        argv: "{{ rewrite }}"
      register: plan
      changed_when: false
      failed_when: >-
        plan.rc not in [0, 3] or plan.stdout == ''
        or 'refused' in (plan.stdout | from_json).partitions | map(attribute='outcome')

    - name: Take this broker's turn, if there is anything to change
      when: "'planned' in (plan.stdout | from_json).partitions | map(attribute='outcome')"
      block:
        - name: Check that the cluster can spare a broker
          ansible.builtin.command: "{{ list_lagging }}"
          register: lagging
          changed_when: false
          failed_when: lagging.rc != 0 or lagging.stdout != ''

        - name: Stop the broker
          ansible.builtin.command: "{{ kafka_stop_command | default('systemctl stop kafka') }}"
          changed_when: true

        # Exit 3 means that nothing is lost and the directory loads, so the broker is started before the pass ends.
        - name: Rewrite
          ansible.builtin.command:
            argv: "{{ rewrite + ['--execute'] }}"
          register: report
          changed_when: true
          failed_when: report.rc not in [0, 3]

        # Any error or warning leaves the broker stopped, for a person to look at.
        - name: Verify
          ansible.builtin.command:
            argv: "{{ verify }}"
          changed_when: false

        - name: Start the broker
          ansible.builtin.command: "{{ kafka_start_command | default('systemctl start kafka') }}"
          changed_when: true

        - name: Wait until every replica is in sync
          ansible.builtin.command: "{{ list_lagging }}"
          register: lagging
          changed_when: false
          until: lagging.rc == 0 and lagging.stdout == ''
          retries: "{{ tries }}"
          delay: 5

        - name: End the pass if the rewrite was refused
          ansible.builtin.fail:
            msg: "{{ report.stderr }}"
          when: report.rc != 0

        - name: Say what changed
          vars:
            done: "{{ (report.stdout | from_json).partitions | selectattr('outcome', 'equalto', 'done') | list }}"
          ansible.builtin.debug:
            msg: >-
              {{ done | length }} partitions went from {{ done | sum(attribute='before.bytes') }}
              to {{ done | sum(attribute='after.bytes') }} bytes
