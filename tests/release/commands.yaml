# The command line that the release, 5350289, documents. Add to it, but change and remove nothing.

# Every command, with every flag of its own.
flags:
  audit: [--study, --store, --skip-inputs, --cell, --instance, --recompute, --seed, --lock,
          --write-lock, --compare, --crate]
  check: [--results]
  demo: [--results, --store]
  export: [--generator, --endpoint, --best, --with-scan, --out, --study]
  export-scan: [--results]
  freeze: [--results, --store]
  paid: [--results, --store, --task, --give-up]
  run: [--results, --store, --cell, --rebuy, --sensitivity, --fail-above]
  scene-bench: [--data_root, --track_manifest, --models, --out_root, --protocol, --metrics,
                --blender_bin, --gpus, --workers_per_gpu, --allow_partial, --validate,
                --check_sha256, --example, --store]
  stats: [--out, --seed, --replicates, --confidence]
  store: [--store, --prune]

# Every rule that the documentation names, as a key of --set-resources and --set-threads.
rules: [freeze_scene, score_scene, list_inventory, aggregate_cell, aggregate_study,
        order_from_services, complete_scene, generate_scene]

# These run in order, in a copy of the archive. Each must end with `status`, 0 by default, leave the
# files in `writes`, and print the names in `prints`. The tests beside this file run the rest.
commands:
  - run: objecttwin --version
  - run: objecttwin -h
    prints: [scene-bench]
  - run: objecttwin check study.yaml --results checked
    status: 1  # one of the sheet's assets is an empty file
    prints: [empty.glb]
    writes: [checked/check/room/007.png, checked/check/room/den.png]
  - run: objecttwin export-scan study.yaml
    writes: [results/scans/room/007.glb, results/scans/room/den.glb]
  - run: objecttwin run study.yaml --cell room/box --sensitivity
    status: 2
  - run: objecttwin run absent.yaml
    status: 1
    prints: [absent.yaml]
  - run: objecttwin demo . --results out --store cache
    status: 1  # it never overwrites a study
  - run: objecttwin audit results --study study.yaml --store results/store --skip-inputs
  - run: objecttwin audit scene_results --store scene_results/store --skip-inputs
  - run: objecttwin export results --generator made --endpoint best_stretch
    writes: [results/twin/made-best_stretch/room/007.glb]
  - run: objecttwin export results --generator box --endpoint bounds_anchor --out box
         --study study.yaml
    writes: [box/room/den.glb, box/transforms.csv, box/transforms.parquet, box/twin.json]
  - run: objecttwin stats results/cells/room/made/instances.csv --out stats --seed 1
         --replicates 100 --confidence 0.9
    writes: [stats/gaps.csv, stats/gaps.parquet, stats/decomposition.csv]
  - run: objecttwin store --store results/store
  - run: objecttwin paid --store results/store
    prints: [tripo, openai]
  - run: objecttwin scene-bench --data_root scene_data --validate gt --check_sha256
         --track_manifest track.jsonl
  - run: objecttwin scene-bench --data_root scene_data --validate submission --models careful,hasty
         --metrics geometry --gpus 0 1 --workers_per_gpu 2
  - run: objecttwin scene-bench --example example --validate gt
    writes: [example/track.jsonl, example/gt]

# Likewise, but each starts a workflow, and has a copy of its own.
workflows:
  - run: objecttwin freeze study.yaml --results out --store cache -c1 --verbose -p --retries 0
    writes: [out/inputs/room/007/chair_1.png, out/inputs/manifest.csv, out/inputs/room/instances.csv,
             out/inputs/room/contact_sheet_den.jpg, out/frozen/room/den/scene.json, cache]
  - run: objecttwin run study.yaml --store results/store --dag --forceall --forcerun complete_scene
         --rebuy changed --rebuy unknown --rebuy failed --jobs 20 --resources gpu=1
    prints: [digraph]
  - run: snakemake --configfile study.yaml -n --snakefile CHECKOUT/workflow/Snakefile -- sensitivity
