//! Finds out which places there are, and who sees them.

use std::{fs, io::Read};

use anyhow::Result;
use rootrank_facts::{Arrange, Digest, Skip, SkipKind};
use serde::{Deserialize, Serialize};

use super::{Options, Run};
use crate::{
    Job, Selection,
    job::{Member, gap},
    places::{self, Kind, Wanted},
    plan::{self, Part, Reader},
    reach,
    saved::{self, Saved},
    survey::{self, Place, Survey},
};

/// What to look for, and where.
pub struct Search<'a> {
    job: &'a Job,
    pub selection: Selection,
    /// Output of the job that this machine sees.
    pub outputs: Vec<String>,
    /// Patterns of output that it does not.
    unseen: Vec<&'a str>,
    pub saved: Vec<Saved>,
    pub programs: Vec<String>,
}

impl<'a> Search<'a> {
    pub fn new(job: &'a Job, options: &'a Options) -> Self {
        let selection =
            Selection { host: options.selection.host && !job.contained, ..options.selection.clone() };
        let (mut outputs, mut unseen) = (Vec::new(), Vec::new());
        for pattern in job.outputs.iter().chain(&options.shared) {
            let found = places::matching(pattern);
            unseen.extend(found.is_empty().then_some(pattern.as_str()));
            outputs.extend(found);
        }
        outputs.arrange();
        outputs.dedup();
        let mut saved: Vec<_> =
            job.members.iter().map(|member| saved::find(job, member, &selection)).collect();
        for saved in &mut saved {
            saved.is_complete &= options.bundle.is_none() && unseen.is_empty();
        }
        let programs = vec![options.carry.path_on_nodes(), "rootrank".into()];
        Self { job, selection, outputs, unseen, saved, programs }
    }

    pub fn wanted(&self, member: &Member) -> Vec<Wanted> {
        let mut wanted = self.selection.wanted(&member.name, self.job.home.as_deref());
        wanted.extend(self.unseen.iter().map(|pattern| Wanted::new(Kind::Output, pattern, None)));
        wanted
    }

    pub fn is_asked(&self, member: usize) -> bool {
        let member_has_routes = !self.job.members[member].routes.is_empty();
        let Selection { job, host, paths } = &self.selection;
        let wants_any = *job || *host || !paths.is_empty() || !self.unseen.is_empty();
        member_has_routes && wants_any && !self.saved[member].is_complete
    }

    /// The user hears of a path that they, or the scheduler, named and that is nowhere.
    fn missing(&self, parts: &[Part]) -> Vec<Skip> {
        let found =
            |kinds: &[Kind]| parts.iter().flat_map(|part| &part.places).any(|(kind, _)| kinds.contains(kind));
        let outputs = self.unseen.iter().copied().filter(|_| !found(&[Kind::Output]));
        let named = self
            .selection
            .paths
            .iter()
            .map(String::as_str)
            .filter(|_| !found(&[Kind::Named, Kind::NamedForNode]));
        let skip = |path: &str| Skip {
            file: path.into(),
            reason: SkipKind::Missing,
            detail: "not found on any machine that answered".into(),
        };
        outputs.chain(named).map(skip).collect()
    }
}

#[derive(Serialize, Deserialize)]
struct Answer {
    tool: String,
    survey: Survey,
}

impl Run<'_> {
    pub(super) fn read_nodes(&self, search: &Search) -> Result<Vec<Result<Digest, Skip>>> {
        let members = &self.job.members;
        let asked: Vec<_> = (0..members.len()).filter(|&member| search.is_asked(member)).collect();
        let here = self.survey_here(search)?;
        let answers = self.options.fanout.map("nodes", &asked, |&member| self.survey(member, search, &here));
        let (mut surveys, mut gaps) = (vec![None; members.len()], Vec::new());
        for (member, answer) in asked.into_iter().zip(answers) {
            match answer {
                Ok(survey) => surveys[member] = Some(survey),
                Err(error) => gaps.push(gap(&members[member].name, format!("{error:#}"))),
            }
        }
        let mut parts = plan::parts(members, &surveys, &here.places);
        for member in (0..members.len()).filter(|&member| surveys[member].is_none()) {
            parts.extend(self.left_behind(member, search)?);
        }
        gaps.extend(search.missing(&parts));
        let mut results = self.read_parts(&parts, &surveys, &here, search.selection.host);
        results.extend(gaps.into_iter().map(Err));
        Ok(results)
    }

    fn survey(&self, at: usize, search: &Search, here: &Survey) -> Result<Survey> {
        let member = &self.job.members[at];
        let wanted = search.wanted(member);
        let slot = self.store.slot(&format!("{}.survey", member.name), (&wanted, self.job.span));
        let slot = slot.filter(|_| !self.job.running);
        let stored = slot.as_ref().and_then(|slot| fs::read(slot).ok());
        if let Some(Answer { tool, survey }) = stored.and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            self.reach.answered_earlier(at, &tool);
            return Ok(survey);
        }
        let mut reply = Vec::new();
        self.reach
            .run(at, &survey::script(&wanted, &search.programs), survey::LARGEST)?
            .read_to_end(&mut reply)?;
        let tool = self.reach.with_contacts(|all| all[at].last().map_or("", |contact| contact.tool));
        let answer = Answer { tool: tool.into(), survey: survey::parse(&reply, &wanted)? };
        // Without a rootrank there, the next run must look again.
        if let Some(slot) = slot
            && reach::program(&self.options.carry, &answer.survey, here).is_ok()
        {
            self.store.write(&slot, &serde_json::to_vec(&answer)?)?;
        }
        Ok(answer.survey)
    }

    fn survey_here(&self, search: &Search) -> Result<Survey> {
        let mut wanted = search.selection.wanted("", self.job.home.as_deref());
        wanted.retain(|wanted| {
            !self.job.contained && !wanted.kind.is_of_host() && wanted.kind != Kind::NamedForNode
        });
        let mut here = survey::here(&wanted, self.options.time)?;
        let output = |path: &String| Place {
            kind: Kind::Output,
            path: path.clone(),
            identity: path.clone(),
            is_local: false,
        };
        here.places.extend(search.outputs.iter().map(output));
        Ok(here)
    }

    /// The files that a member which is out of reach wrote under its own name on a shared file system.
    fn left_behind(&self, member: usize, search: &Search) -> Result<Option<Part>> {
        let mut wanted = search.wanted(&self.job.members[member]);
        wanted.retain(|wanted| wanted.kind == Kind::NamedForNode);
        if wanted.is_empty() {
            return Ok(None);
        }
        let places = survey::here(&wanted, self.options.time)?
            .places
            .into_iter()
            .map(|place| (place.kind, place.path));
        Ok(Some(Part {
            owner: Some(member),
            readers: vec![Reader::Here],
            places: places.collect(),
            is_on_owner: false,
        }))
    }
}
