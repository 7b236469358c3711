# Brings a stopped cluster back from its data with `kseg restore`. Give it every broker and controller.
#
# The first command collects the inventories, and saves and shows the plan. It changes nothing on the nodes.
# The second carries out that saved plan. If it stops half way, start no node, and run the second command again.
#
#   ansible-playbook -i inventory.yml --become restore.yml -e kafka_config=/etc/kafka/server.properties
#   ansible-playbook -i inventory.yml --become restore.yml -e kafka_config=/etc/kafka/server.properties -e kseg_execute=true
#
# kafka_config        this node's server.properties, with the KRaft settings that it will start with
# kseg_arguments      more flags for the plan, such as ["--kafka-version", "4.4"] (default: none)
# kseg_backup         this node's backup directory (default: beside its log directory)
# kseg_program        where kseg is on the nodes (default: kseg)
# kseg_local_program  where it is on this machine (default: kseg)
# kseg_folder         the folder on this machine for the inventories and the plan (default: restore, beside the playbook).
#                     The plan can hold SCRAM credentials, so delete the folder when the cluster is back.
- name: Restore the cluster's metadata
  hosts: kafka_brokers:kafka_controllers
  any_errors_fatal: true
  gather_facts: false
  vars:
    folder: "{{ kseg_folder | default(playbook_dir + '/restore') }}"
    kseg: "{{ kseg_program | default('kseg') }}"
    planning: >-
      {{ [kseg_local_program | default('kseg'), 'restore']
      + ansible_play_hosts_all | map('extract', hostvars, ['saved', 'dest']) | list + kseg_arguments | default([]) }}
    remains: "{{ (draft.stdout | from_json).remains }}"
    carrying_out: >-
      {{ [kseg, 'restore', '--broker-config', kafka_config, '--plan', scratch.path + '/plan.json', '--execute', '--json']
      + (['--backup', kseg_backup] if kseg_backup is defined else []) }}

  tasks:
    - name: Make the plan
      when: not kseg_execute | default(false) | bool
      block:
        - name: Remove what an earlier plan left
          ansible.builtin.file:
            path: "{{ folder }}/{{ item }}"
            state: absent
          loop: [plan.json, __cluster_metadata-0]
          delegate_to: localhost
          become: false
          run_once: true

        - name: Make a private folder
          ansible.builtin.file:
            path: "{{ item }}"
            state: directory
            mode: "0700"
          loop: ["{{ folder }}", "{{ folder }}/inventories"]
          delegate_to: localhost
          become: false
          run_once: true

        - name: Take the inventory
          ansible.builtin.command:
            argv: "{{ [kseg, 'inventory', '--broker-config', kafka_config] }}"
          register: taken
          changed_when: false

        - name: Save it here
          ansible.builtin.copy:
            content: "{{ taken.stdout }}"
            dest: "{{ folder }}/inventories/{{ inventory_hostname }}.json"
            mode: "0600"
          register: saved
          delegate_to: localhost
          become: false

        # Inventories hold no ACLs or credentials. Those come from the best copy of the old metadata log, if there is one.
        - name: Ask which node has the best remains of the old metadata log
          ansible.builtin.command:
            argv: "{{ planning + ['--json'] }}"
          register: draft
          changed_when: false
          failed_when: draft.rc not in [0, 3] or 'remains' not in draft.stdout
          delegate_to: localhost
          become: false
          run_once: true

        - name: List the files of that copy
          ansible.builtin.find:
            paths: "{{ remains.directory }}"
            patterns: ["*.log", "*.checkpoint", "*-checkpoint", quorum-state]
          when: remains | default(false, true) is mapping and remains.node == (taken.stdout | from_json).node.id
          register: listed

        - name: Bring them here
          ansible.builtin.fetch:
            src: "{{ item }}"
            dest: "{{ folder }}/__cluster_metadata-0/"
            flat: true
          loop: "{{ listed.files | default([]) | map(attribute='path') | list }}"

        - name: Save the plan
          ansible.builtin.command:
            argv: >-
              {{ planning + ['--save', folder + '/plan.json']
              + (['--metadata-dir', folder + '/__cluster_metadata-0'] if remains else []) }}
          register: plan
          changed_when: plan.rc == 0
          failed_when: false
          delegate_to: localhost
          become: false
          run_once: true

        - name: Show the plan, or why there is none
          ansible.builtin.debug:
            msg: "{{ plan.stdout_lines + plan.stderr_lines }}"
          failed_when: plan.rc != 0
          run_once: true

    - name: Carry out the saved plan
      when: kseg_execute | default(false) | bool
      block:
        - name: Make a private folder on the node
          ansible.builtin.tempfile:
            state: directory
            prefix: kseg-restore-
          register: scratch

        - name: Copy the plan there
          ansible.builtin.copy:
            src: "{{ folder }}/plan.json"
            dest: "{{ scratch.path }}/plan.json"
            mode: "0600"

        # Two controllers that started with no metadata would erase what the third was given.
        - name: Make every node refuse to start, before any is restored
          ansible.builtin.command:
            argv: "{{ carrying_out + ['--hold'] }}"
          changed_when: true

        - name: Restore the node
          ansible.builtin.command:
            argv: "{{ carrying_out }}"
          register: restored
          changed_when: (restored.stdout | from_json).nodes[0].outcome == 'restored'

        - name: Say what comes next
          ansible.builtin.debug:
            msg: Every node is restored. Start them all, and then review the settings that the plan marked as guesses.
          run_once: true
      always:
        - name: Remove the plan from the node
          ansible.builtin.file:
            path: "{{ scratch.path }}"
            state: absent
          when: scratch.path is defined
