# frozen scenes -> rooms; rooms + placed assets -> contacts
# These run only where a study grounds its assets, or asks for `scoring.contacts`.

finding = wiring.jobs("find_room", "room/{domain}/{scenes}")
touching = wiring.jobs("measure_contacts", "contacts/{domain}/{scenes}/{generator}")


rule find_room:
    """Finds each scene's floor and walls, and what holds each instance, for rooms/."""
    input:
        frozen=finding.after("freeze_scene"),
    output:
        listing=layout.listing("found/{domain}/{scenes}"),
    log:
        finding.log,
    params:
        batch=finding.pattern,
    resources:
        **finding.resources,
    group:
        finding.group
    conda:
        finding.environment
    shell:
        wiring.command()


rule measure_contacts:
    """Measures how the assets meet the room and each other. The rows are in the jobs' records."""
    input:
        room=touching.after("find_room"),
        scored=touching.after("score_scene"),
        placed=touching.after(*CONTROL_RULES),
    output:
        listing=layout.listing("touched/{domain}/{scenes}/{generator}"),
    log:
        touching.log,
    params:
        batch=touching.pattern,
    resources:
        **touching.resources,
    group:
        touching.group
    conda:
        touching.environment
    shell:
        wiring.command()
